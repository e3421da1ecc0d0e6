//! Replaces calls by the callees' bodies, and the calls in those in turn. The caller of the pass says which.

use crate::edit::{MOST_VALUES, mentions};
use cranelift_entity::{EntityRef, SecondaryMap};
use ranchero_ir::{
    Access, AddressSpace, Args, Block, Builder, Error, Function, Inst, Linkage, MemoryObject, Name, Op, ParamFlags,
    Result, Rewrite, SignatureId, StackSlot, Symbol, SymbolId, Type, Value,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recursion {
    StaysACall,
    /// For a target without calls.
    IsAnError,
}

/// `body_of` gives the Source form of each function that is to be inlined.
pub fn inline_calls(
    func: &mut Function,
    recursion: Recursion,
    body_of: &mut dyn FnMut(&Symbol) -> Result<Option<Arc<Function>>>,
) -> Result<()> {
    if !mentions(func, |inst| inst.op == Op::CALL) {
        return Ok(());
    }
    let mut inliner = Inliner {
        symbols: func.symbols.iter().map(|(id, symbol)| (symbol.name.clone(), id)).collect(),
        chains: vec![(func.name.clone(), None)],
        pending: func.layout.iter().map(|&block| (block, 0)).collect(),
        results: FxHashMap::default(),
    };
    let bodies = Bodies::gather(func, body_of)?;
    let mut is_seen = SecondaryMap::<SymbolId, bool>::new();
    while let Some((block, chain)) = inliner.pending.pop() {
        // From the end, so that each instruction moves to a new block only once.
        for position in (0..func[block].insts.len()).rev() {
            let call = func[block].insts[position];
            let Some(symbol) = direct_callee(func, call) else { continue };
            let Some((body, size)) = bodies.called_by(func, call) else {
                bodies.check_kept_call(func, call, symbol)?;
                continue;
            };
            let was_seen = std::mem::replace(&mut is_seen[symbol], true);
            let location = func[call].location;
            if (was_seen || body.name == func.name) && inliner.is_inside(chain, &body.name) {
                if recursion == Recursion::StaysACall {
                    continue;
                }
                let message = format!("`{}` is recursive, and this target has no calls", body.name);
                return Err(Error::new(location, message));
            }
            if func.values.len().saturating_add(size) > MOST_VALUES {
                return Err(Error::new(location, format!("inlining `{}` makes the function too large", body.name)));
            }
            inliner.chains.push((body.name.clone(), Some(chain)));
            inliner.inline(func, block, position, body);
        }
    }
    if inliner.results.is_empty() {
        return Ok(());
    }
    func.reorder_blocks();
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        Ok(match (inst.op == Op::PROJECT).then(|| inliner.results.get(&inst.args[0])).flatten() {
            Some(results) => Rewrite::Replace(results[b.func[inst.args[1]].imm as usize]),
            None => Rewrite::Keep,
        })
    })
}

fn direct_callee(func: &Function, call: Value) -> Option<SymbolId> {
    let mut callee = &func[*func[call].args.first().filter(|_| func[call].op == Op::CALL)?];
    while matches!(callee.op, Op::BITCAST | Op::ADDRSPACECAST) {
        callee = &func[callee.args[0]];
    }
    (callee.op == Op::SYMBOL).then(|| SymbolId::from_u32(callee.imm as u32))
}

/// Whether the call passes and expects the types that the body has.
fn agrees(func: &Function, call: Value, body: &Function) -> bool {
    let expected = &func.signatures[SignatureId::from_u32(func[call].imm as u32)].result.parts;
    func[call].args[1..].iter().map(|&arg| func[arg].ty).eq(body.signature.parts().map(|(_, part)| part.ty))
        && (expected.is_empty() || *expected == body.signature.result.parts)
}

/// The functions to inline, each with how many instructions it has once its own calls are inlined. So a chain of
/// calls that doubles at each step is refused before anything is copied.
struct Bodies(FxHashMap<Name, Option<(Arc<Function>, usize)>>);

impl Bodies {
    fn gather(func: &Function, body_of: &mut dyn FnMut(&Symbol) -> Result<Option<Arc<Function>>>) -> Result<Bodies> {
        let callees = |func: &Function| -> Vec<Symbol> {
            func.insts().filter_map(|call| direct_callee(func, call)).map(|id| func.symbols[id].clone()).collect()
        };
        let mut bodies = Bodies(FxHashMap::default());
        // Depth first: each caller on the path, with the callees that it has yet to visit.
        let mut path = vec![(None::<(Name, Arc<Function>)>, callees(func))];
        while let Some((_, unvisited)) = path.last_mut() {
            match unvisited.pop() {
                Some(callee) if bodies.0.contains_key(&callee.name) => {}
                Some(callee) => {
                    let body = body_of(&callee)?;
                    // A recursive call adds nothing to the size.
                    bodies.0.insert(callee.name.clone(), body.clone().map(|body| (body, 0)));
                    path.extend(
                        body.map(|body| (callees(&body), body)).map(|(calls, body)| (Some((callee.name, body)), calls)),
                    );
                }
                None => {
                    let Some((Some((name, body)), _)) = path.pop() else { break };
                    let sizes = body.insts().filter_map(|call| bodies.called_by(&body, call)).map(|(_, size)| size);
                    let size = sizes.fold(body.insts().count(), usize::saturating_add);
                    bodies.0.insert(name, Some((body, size)));
                }
            }
        }
        Ok(bodies)
    }

    /// An internal function that is to be inlined may have no code of its own, unless its address is taken.
    fn check_kept_call(&self, func: &Function, call: Value, callee: SymbolId) -> Result<()> {
        let Symbol { name, linkage, .. } = &func.symbols[callee];
        let is_by_name = func[func[call].args[0]].op == Op::SYMBOL;
        if is_by_name
            && matches!(linkage, Linkage::Internal | Linkage::Private)
            && matches!(self.0.get(name), Some(Some(_)))
        {
            return Err(Error::new(
                func[call].location,
                format!("`{name}` must be inlined, but has other types than this call"),
            ));
        }
        Ok(())
    }

    fn called_by(&self, func: &Function, call: Value) -> Option<(&Function, usize)> {
        let (body, size) = self.0.get(&func.symbols[direct_callee(func, call)?].name)?.as_ref()?;
        agrees(func, call, body).then_some((body, *size))
    }
}

struct Inliner {
    symbols: FxHashMap<Name, SymbolId>,
    /// For each inlined body, its function and the body that held the call.
    chains: Vec<(Name, Option<usize>)>,
    /// Blocks to search for calls, each with the body that it came from.
    pending: Vec<(Block, usize)>,
    results: FxHashMap<Value, Args>,
}

impl Inliner {
    fn is_inside(&self, chain: usize, name: &Name) -> bool {
        std::iter::successors(Some(chain), |&link| self.chains[link].1).any(|link| self.chains[link].0 == *name)
    }

    fn inline(&mut self, func: &mut Function, block: Block, position: usize, body: &Function) {
        let tail = func.split_block(block, position + 1);
        let call = func[block].insts.pop().expect("the call ends what is left of its block");
        let location = func[call].location;
        let mut b = Builder::new(func, block, location);
        let args = pass_arguments(&mut b, call, body);
        let stack_type = body.values.values().find(|inst| inst.op == Op::STACK_ALLOC).map(|inst| inst.ty);
        let saved_stack = stack_type.map(|ty| b.op(Op::STACK_SAVE, ty, &[]));
        let first_block = b.func.blocks.len();
        let values = self.copy_body(&mut b, body, &args);
        let copy_of = |old: Block| Block::new(first_block + old.index());
        b.jump(copy_of(body.entry()));

        let rest = std::mem::take(&mut b.func[tail].insts);
        b.block = tail;
        let phis: Args = body.signature.result.parts.iter().map(|part| b.op(Op::PHI, part.ty, &[])).collect();
        if let Some(saved) = saved_stack {
            b.op(Op::STACK_RESTORE, Type::VOID, &[saved]);
        }
        b.func[tail].insts.extend(rest);
        for &old in &body.layout {
            self.pending.push((copy_of(old), self.chains.len() - 1));
            let last = &body[body.terminator(old)];
            if last.op == Op::RETURN {
                phis.iter().zip(&last.args).for_each(|(&phi, &result)| b.func[phi].args.push(values[result]));
                b.block = copy_of(old);
                b.func.blocks[b.block].insts.pop();
                b.jump(tail);
            }
        }
        self.results.insert(call, phis);
    }

    /// Appends copies of the body's blocks in their order, and gives the copy of each value.
    fn copy_body(&mut self, b: &mut Builder, body: &Function, args: &[Value]) -> SecondaryMap<Value, Value> {
        let func = &mut *b.func;
        let [accesses, signatures, slots, assembly, images] = [
            func.accesses.len(),
            func.signatures.len(),
            func.stack_slots.len(),
            func.inline_assembly.len(),
            func.image_operations.len(),
        ]
        .map(|length| length as u64);
        // Types and scopes are numbered within one function, so the callee's mean nothing here.
        let forget = |&access: &Access| Access {
            object: MemoryObject::Unknown,
            types: u32::MAX,
            scopes: 0,
            excluded_scopes: 0,
            ..access
        };
        func.accesses.extend(body.accesses.values().map(forget));
        func.signatures.extend(body.signatures.values().cloned());
        func.stack_slots.extend(body.stack_slots.values().copied());
        func.inline_assembly.extend_from_slice(&body.inline_assembly);
        func.image_operations.extend_from_slice(&body.image_operations);

        let mut values = body.value_table(func.undef(Type::I32));
        for (old, inst) in &body.values {
            let imm = match inst.op {
                Op::SYMBOL => {
                    let symbol = &body.symbols[SymbolId::from_u32(inst.imm as u32)];
                    let id = self.symbols.entry(symbol.name.clone());
                    id.or_insert_with(|| func.symbols.push(symbol.clone())).as_u32().into()
                }
                Op::STACK_ADDRESS => inst.imm + slots,
                Op::CALL => inst.imm + signatures,
                Op::INLINE_ASM => inst.imm + assembly,
                Op::IMAGE_READ | Op::IMAGE_WRITE => inst.imm + accesses + (images << 32),
                op if op.has_access() => inst.imm + accesses,
                _ => inst.imm,
            };
            values[old] = match inst.op {
                Op::CONST => func.constant(inst.ty, imm),
                Op::UNDEF => func.undef(inst.ty),
                Op::PARAM => args[imm as usize],
                _ => func.values.push(Inst { imm, location: b.location, ..inst.clone() }),
            };
        }
        let first_block = func.blocks.len();
        for data in body.blocks.values() {
            let mut copy = data.clone();
            copy.insts.retain(|&old| body[old].op != Op::PARAM);
            for value in &mut copy.insts {
                let operands = body[*value].args.iter().map(|&arg| values[arg]).collect();
                *value = values[*value];
                func[*value].args = operands;
            }
            for other in copy.successors.iter_mut().chain(&mut copy.predecessors) {
                *other = Block::new(first_block + other.index());
            }
            func.blocks.push(copy);
        }
        values
    }
}

/// The call's arguments, with a copy of what each `byval` one points to.
fn pass_arguments(b: &mut Builder, call: Value, body: &Function) -> Args {
    let mut args = Args::from_slice(&b.func[call].args[1..]);
    for (arg, (param, part)) in args.iter_mut().zip(body.signature.parts()) {
        if param.flags.contains(ParamFlags::BYVAL) && part.ty.address_space() == AddressSpace::PRIVATE {
            let align = param.align.max(param.pointee_align);
            let slot = b.func.stack_slots.push(StackSlot { size: param.size, align });
            let copy = b.with_imm(Op::STACK_ADDRESS, part.ty, &[], slot.as_u32().into());
            let size = b.i32(param.size);
            b.memory(
                Op::MEMCPY,
                Type::VOID,
                &[copy, *arg, size],
                Access::new(AddressSpace::PRIVATE, param.size, align),
            );
            b.func.accesses.push(Access::new(AddressSpace::PRIVATE, param.size, param.align));
            *arg = copy;
        }
    }
    args
}
