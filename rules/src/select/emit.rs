//! Writes the chosen code. A value computed in its place serves the blocks that this dominates; what is
//! made at a user serves that block alone, since other lanes may be active elsewhere.

use super::{Selector, ValueForms, Way};
use crate::graph::{Id, Node};
use crate::rule::{Code, CodeOperand, Rule};
use crate::{Form, FormKind, Forms, MAX_FORMS};
use cranelift_entity::{PrimaryMap, SecondaryMap, packed_option::PackedOption};
use ranchero_ir::{Args, Block, Dominators, EdgeIndices, Error, Function, Inst, Location, Op, Result, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A register or constant, with the pseudo-instruction that its reader must absorb.
#[derive(Clone, Copy)]
struct Operand {
    value: Value,
    modifier: Option<(Op, u32)>,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand { value, modifier: None }
    }
}

struct Emitter<'s, 'a, 'l> {
    selector: &'s mut Selector<'a, 'l>,
    bindings: &'s [Id],
    func: &'s mut Function,
    edges: EdgeIndices,
    forms: ValueForms,
    is_observable: SecondaryMap<Value, bool>,
    /// By class and form.
    available: Vec<[PackedOption<Value>; MAX_FORMS]>,
    /// The entries to restore on leaving each dominator subtree, and on leaving the block.
    placed: Vec<(Id, Form, PackedOption<Value>)>,
    local: Vec<(Id, Form)>,
    /// By class: a bit for each form whose entry serves only this block.
    local_forms: Vec<u8>,
    /// An instruction with several results is emitted once for all of them.
    with_several_results: FxHashMap<(Op, u64, Args), Value>,
    block: Block,
    location: Location,
    /// That of the instruction being replaced: no other pinned one may be emitted.
    identity: u32,
    must_stay: bool,
}

impl Selector<'_, '_> {
    pub(super) fn emit_all(
        &mut self,
        func: &mut Function,
        order: &[Block],
        dominators: &Dominators,
    ) -> Result<ValueForms> {
        let mut was_observable = func.value_table(false);
        func.insts().for_each(|value| was_observable[value] = func.is_observable(value));
        let old = func.take_values();
        func.values.reserve(old.len());
        let mut old_insts = func.block_table(Vec::new());
        order.iter().for_each(|&block| old_insts[block] = std::mem::take(&mut func[block].insts));
        let bindings = std::mem::take(&mut self.bindings);
        let mut emitter = Emitter {
            bindings: &bindings,
            available: vec![Default::default(); self.choices.len()],
            local_forms: vec![0; self.choices.len()],
            edges: EdgeIndices::new(func),
            selector: self,
            forms: SecondaryMap::with_capacity(old.len()),
            is_observable: SecondaryMap::with_capacity(old.len()),
            placed: Vec::with_capacity(old.len()),
            local: Vec::new(),
            with_several_results: FxHashMap::default(),
            block: order[0],
            location: Location::default(),
            identity: 0,
            must_stay: false,
            func,
        };
        order.iter().for_each(|&block| emitter.make_phis(block, &old_insts[block], &old));
        let mut scopes = Vec::new();
        for &block in order {
            let depth = dominators.depth(block) as usize;
            if let Some(&start) = scopes.get(depth) {
                emitter.leave_scopes(start);
            }
            scopes.truncate(depth);
            scopes.push(emitter.placed.len());
            emitter.block = block;
            emitter.func[block].insts.reserve(old_insts[block].len());
            for (index, &value) in old_insts[block].iter().enumerate().filter(|(_, value)| old[**value].op != Op::PHI) {
                (emitter.location, emitter.identity) = (old[value].location, Node::identity_of(value));
                if index + 1 == old_insts[block].len() {
                    emitter.feed_phis(&old_insts, &old)?;
                }
                emitter.must_stay = was_observable[value];
                emitter.place(emitter.class(value))?;
            }
            emitter.leave_block();
        }
        let Emitter { forms, is_observable, .. } = emitter;
        func.keep_live(|_, value| is_observable[value]);
        Ok(forms)
    }
}

impl<'l> Emitter<'_, '_, 'l> {
    fn class(&self, old: Value) -> Id {
        self.selector.classes[old].expect("every value has a class once its user is marked")
    }

    fn entry(&mut self, class: Id, form: Form) -> &mut PackedOption<Value> {
        &mut self.available[usize::from(class)][usize::from(form.0)]
    }

    /// Says whether the entry served only this block, which it no longer does.
    fn take_local(&mut self, class: Id, form: Form) -> bool {
        let (forms, bit) = (&mut self.local_forms[usize::from(class)], 1 << form.0);
        std::mem::replace(forms, *forms & !bit) & bit != 0
    }

    fn leave_block(&mut self) {
        while let Some((class, form)) = self.local.pop() {
            if self.take_local(class, form) {
                *self.entry(class, form) = None.into();
            }
        }
        if !self.with_several_results.is_empty() {
            self.with_several_results = FxHashMap::default();
        }
    }

    fn leave_scopes(&mut self, start: usize) {
        for index in (start..self.placed.len()).rev() {
            let (class, form, earlier) = self.placed[index];
            *self.entry(class, form) = earlier;
        }
        self.placed.truncate(start);
    }

    fn make_phis(&mut self, block: Block, insts: &[Value], old: &PrimaryMap<Value, Inst>) {
        self.block = block;
        for &phi in insts.iter().take_while(|&&value| old[value].op == Op::PHI) {
            let class = self.class(phi);
            let form = self.selector.own_form(class);
            let value = self.push(old[phi].clone(), form);
            *self.entry(class, form) = value.into();
        }
    }

    fn feed_phis(&mut self, old_insts: &SecondaryMap<Block, Vec<Value>>, old: &PrimaryMap<Value, Inst>) -> Result<()> {
        for successor in self.func[self.block].successors.clone() {
            let mut edge = None;
            for (index, &phi) in old_insts[successor].iter().take_while(|&&value| old[value].op == Op::PHI).enumerate()
            {
                let edge = *edge.get_or_insert_with(|| self.edges.of(self.func, self.block, successor));
                let class = self.class(phi);
                let Way::Phi(forms) = self.selector.way(class, self.selector.own_form(class)) else { continue };
                let operand = self.operand(self.class(old[phi].args[edge]), forms)?;
                let new = self.func[successor].insts[index];
                self.func[new].args[edge] = operand.value;
            }
        }
        Ok(())
    }

    fn place(&mut self, class: Id) -> Result<()> {
        for form in self.selector.at(class).placed.iter() {
            let value = self.compute(class, form)?.value;
            let earlier = std::mem::replace(self.entry(class, form), value.into());
            let is_local = self.take_local(class, form);
            self.placed.push((class, form, if is_local { None.into() } else { earlier }));
        }
        Ok(())
    }

    #[inline]
    fn operand(&mut self, class: Id, forms: Forms) -> Result<Operand> {
        let form = self.selector.pick(class, forms).ok_or_else(|| self.stuck(class))?;
        if let Some(value) = self.entry(class, form).expand() {
            return Ok(value.into());
        }
        let operand = self.compute(class, form)?;
        if self.selector.register_forms.contains(form) {
            *self.entry(class, form) = operand.value.into();
            self.local.push((class, form));
            self.local_forms[usize::from(class)] |= 1 << form.0;
        }
        Ok(operand)
    }

    #[cold]
    fn stuck(&self, mut class: Id) -> Error {
        let graph = &self.selector.graph;
        let is_stuck = |arg: &&Id| {
            self.selector.choices.get(usize::from(**arg)).is_some_and(|arg| arg.cheapest(Forms(!0)).is_none())
        };
        while let Some(&arg) = graph.node(class).args.iter().find(is_stuck) {
            class = arg;
        }
        let (node, name) = (graph.node(class), self.selector.machine.name());
        Error::new(self.location, format!("{name} has no instruction for `{}` -> {}", node.op.name(), node.ty))
    }

    #[inline]
    fn push(&mut self, inst: Inst, form: Form) -> Value {
        let value = self.func.values.push(inst);
        self.func[self.block].insts.push(value);
        self.forms[value] = form;
        value
    }

    fn compute(&mut self, class: Id, form: Form) -> Result<Operand> {
        let (node, way) = (self.selector.graph.node(class), self.selector.way(class, form));
        if node.is_pinned() && node.identity != self.identity && !matches!(way, Way::Convert(..)) {
            return Err(Error::internal(self.location, format!("selection would move a `{}`", node.op.name())));
        }
        match way {
            Way::Constant => {
                let (ty, bits) = match self.selector.info(form).kind {
                    FormKind::Condition(ty) => (ty, node.imm.wrapping_neg()),
                    _ => (if node.ty == Type::I1 { Type::I32 } else { node.ty }, node.imm),
                };
                Ok(if node.op == Op::CONST { self.func.constant(ty, bits) } else { self.func.undef(ty) }.into())
            }
            Way::Rule { rule, code, slots } => {
                self.code(rule, code, &self.bindings[slots as usize..][..rule.slot_count.into()], None)
            }
            Way::Convert(rule, code) => self.convert(class, rule, code),
            Way::Same(other, rule) => {
                self.selector.graph.session.location = self.location;
                rule.inspect(|rule| self.selector.graph.session.note_fired(rule));
                self.operand(other, form.into())
            }
            Way::Plumbing => self.plumbing(class, form).map(Operand::from),
            Way::Kept(kept) => {
                let mut inst = node.to_inst(Args::new(), self.location);
                let is_pinned = node.is_pinned();
                for index in 0..node.args.len() {
                    let forms = self.selector.kept[kept as usize].sources[index].0;
                    let operand = self.operand(self.selector.graph.node(class).args[index], forms)?;
                    self.add_operand(&mut inst, operand);
                }
                let value = self.push(inst, form);
                self.is_observable[value] = is_pinned && self.must_stay;
                Ok(value.into())
            }
            Way::Phi(_) => Err(Error::internal(self.location, "a phi is used where it is not defined")),
        }
    }

    #[inline]
    fn add_operand(&self, inst: &mut Inst, Operand { value, modifier }: Operand) {
        if let Some((op, modifiers)) = modifier {
            self.selector.machine.absorb(inst, inst.args.len(), op, modifiers);
        }
        inst.args.push(value);
    }

    /// `source` stands for every leaf, where a conversion works on one dword of its class.
    fn code(&mut self, rule: &'l Rule, code: &'l Code, slots: &[Id], source: Option<Value>) -> Result<Operand> {
        self.selector.graph.session.location = self.location;
        self.selector.graph.session.note_fired(rule);
        let mut results = SmallVec::<[Operand; 4]>::new();
        let (root, location) = (self.selector.graph.node(slots[0]), self.location);
        let access = if root.op.has_access() { root.imm & u64::from(u32::MAX) } else { 0 };
        let undefined = || Error::internal(location, "a rule's constant or field is undefined");
        for template in &code.insts {
            let graph = &self.selector.graph;
            let modifiers = graph.modifiers(rule, &template.fields, slots).ok_or_else(undefined)?;
            let mut inst = Inst::new(template.op, graph.type_of(rule, template.ty, slots), &[], location);
            inst.imm = u64::from(modifiers) << 32 | if template.has_effect { access } else { 0 };
            for &arg in &template.args {
                let graph = &self.selector.graph;
                let operand = match (arg, source) {
                    (CodeOperand::Leaf(..), Some(source)) => source.into(),
                    (CodeOperand::Leaf(slot, forms), None) => self.operand(slots[usize::from(slot)], forms)?,
                    (CodeOperand::Half(slot, forms, half), _) => {
                        let whole = self.operand(slots[usize::from(slot)], forms)?.value;
                        let part = self.extract(whole, half.into(), Type::I32, self.forms[whole]);
                        self.uncopied(part, forms).into()
                    }
                    (CodeOperand::Inst(index), _) => results[usize::from(index)],
                    (CodeOperand::Undef(ty), _) => self.func.undef(graph.type_of(rule, ty, slots)).into(),
                    (CodeOperand::Constant(number, ty), _) => {
                        let ty = graph.type_of(rule, ty, slots);
                        self.func.constant(ty, graph.number(rule, number, ty, slots).ok_or_else(undefined)?).into()
                    }
                };
                self.add_operand(&mut inst, operand);
            }
            results.push(if !self.selector.register_forms.contains(template.form) {
                Operand { value: inst.args[0], modifier: Some((inst.op, (inst.imm >> 32) as u32)) }
            } else if inst.op == Op::EXTRACT {
                self.extract(inst.args[0], self.func[inst.args[1]].imm as u32, inst.ty, template.form).into()
            } else if template.has_several_results && !template.has_effect {
                let key = (inst.op, inst.imm, inst.args.clone());
                let earlier =
                    self.with_several_results.get(&key).copied().filter(|&value| self.forms[value] == template.form);
                let value = earlier.unwrap_or_else(|| self.push(inst, template.form));
                self.with_several_results.insert(key, value);
                self.selector.graph.session.note_product(Some(rule), value);
                value.into()
            } else {
                let value = self.push(inst, template.form);
                self.is_observable[value] = template.has_effect && self.must_stay;
                self.selector.graph.session.note_product(Some(rule), value);
                value.into()
            });
        }
        results.pop().ok_or_else(undefined)
    }

    fn convert(&mut self, class: Id, rule: &'l Rule, code: &'l Code) -> Result<Operand> {
        let ty = self.selector.graph.node(class).ty;
        let made = self.selector.graph.type_of(rule, code.insts[code.insts.len() - 1].ty, &[class]);
        if made.dword_count() >= ty.dword_count() {
            return self.code(rule, code, &[class], None);
        }
        let whole = self.operand(class, code.leaves[0].1)?.value;
        let mut joined = Inst::new(Op::BUILD, ty, &[], self.location);
        for dword in 0..ty.dword_count() {
            let part = self.extract(whole, dword, Type::I32, self.forms[whole]);
            joined.args.push(self.code(rule, code, &[class], Some(part))?.value);
        }
        Ok(self.push(joined, code.form).into())
    }

    fn plumbing(&mut self, class: Id, form: Form) -> Result<Value> {
        let node = self.selector.graph.node(class).clone();
        let dword = match node.op {
            Op::BUILD | Op::PAIR => {
                let parts = node.args.iter().map(|&arg| Ok(self.operand(arg, form.into())?.value));
                let args = parts.collect::<Result<Args>>()?;
                return Ok(self.push(Inst { args, ..Inst::new(Op::BUILD, node.ty, &[], self.location) }, form));
            }
            Op::EXTRACT => self.selector.graph.node(node.args[1]).imm as u32 * node.ty.dword_count(),
            _ => (node.op == Op::HIGH).into(),
        };
        let whole = self.operand(node.args[0], form.into())?.value;
        Ok(self.extract(whole, dword, node.ty, form))
    }

    /// What the value is a copy of, if that is in one of the forms.
    fn uncopied(&self, value: Value, forms: Forms) -> Value {
        let source = (self.func[value].op == Op::COPY).then(|| self.func[value].args[0]);
        source.filter(|&source| forms.contains(self.forms[source])).unwrap_or(value)
    }

    /// Looks through the joining of registers, so that an unused part can die.
    fn extract(&mut self, whole: Value, dword: u32, ty: Type, form: Form) -> Value {
        match self.func[whole].op {
            Op::CONST => return self.func.constant(ty, self.func[whole].imm.checked_shr(32 * dword).unwrap_or(0)),
            Op::UNDEF => return self.func.undef(ty),
            _ if self.func[whole].ty.dword_count() == ty.dword_count() && self.forms[whole] == form => return whole,
            Op::BUILD => {
                let mut start = 0;
                for &part in &self.func[whole].args {
                    let size = self.func[part].ty.dword_count();
                    let is_usable = self.func[part].op.is_floating() || self.forms[part] == form;
                    if start == dword && size == ty.dword_count() && is_usable {
                        return part;
                    }
                    start += size;
                }
            }
            _ => {}
        }
        let index = self.func.constant(Type::I32, dword.into());
        self.push(Inst::new(Op::EXTRACT, ty, &[whole, index], self.location), form)
    }
}
