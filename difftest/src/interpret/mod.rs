//! An interpreter of the Source form, as the oracle of what a program must do.
//!
//! A work-group runs as one set of lanes. Of the blocks that lanes wait at, the one that is first in the text runs
//! next, with all lanes that wait there. For structured code that is how waves diverge and meet again, and it
//! keeps a group in step at barriers.
//!
//! A value is known or unknown. Poison, `undef`, and results that LLVM leaves open, such as the bits of a NaN, are
//! unknown, and so is what is computed from them. Branching on one, or using it as an address, is [`Undefined`].

mod lanes;
mod memory;
mod scalar;

pub use memory::Memory;

use ranchero_ir::{AddressSpace, Block, Function, Initializer, Inst, Module, Op, ParamFlags, SymbolId, Type, Value};
use std::collections::{BTreeMap, HashMap};

/// The bits of one scalar, if they are known.
pub type Cell = Option<u128>;

/// Why a program has no one right result.
#[derive(Debug)]
pub struct Undefined(pub String);

type Result<T> = std::result::Result<T, Undefined>;

const MAX_STEPS: u64 = 3_000_000;
const MAX_DEPTH: u32 = 16;
/// The address of the first function. No object lies there.
const FIRST_FUNCTION: u128 = 1 << 48;

fn undefined<T>(why: impl Into<String>) -> Result<T> {
    Err(Undefined(why.into()))
}

/// The cells of some values, for each lane that takes part in a call or return.
type Rows = Vec<Vec<Cell>>;

struct Interpreter<'i> {
    functions: &'i [Function],
    memory: &'i mut Memory,
    addresses: HashMap<&'i str, u128>,
    /// The address of a dispatch packet, of which only the size of the group is known.
    packet: u128,
    group: u32,
    group_shape: [u32; 3],
    group_size: usize,
    steps: u64,
    depth: u32,
}

struct Frame<'f> {
    func: &'f Function,
    /// Where each value's cells begin within a lane's.
    starts: Vec<usize>,
    cells: Vec<Cell>,
    /// The address of each stack slot, for each lane.
    slots: Vec<Vec<u128>>,
    tuples: HashMap<(Value, usize), Rows>,
}

impl<'f> Frame<'f> {
    fn new(func: &'f Function, lanes: usize) -> Self {
        let mut starts = vec![0];
        let mut row = Vec::new();
        for inst in func.values.values() {
            let cell = (inst.op == Op::CONST).then_some(inst.imm.into());
            row.extend(std::iter::repeat_n(cell, inst.ty.lanes() as usize));
            starts.push(row.len());
        }
        Frame { func, starts, cells: row.repeat(lanes), slots: vec![Vec::new(); lanes], tuples: HashMap::new() }
    }

    fn range(&self, value: Value, lane: usize) -> std::ops::Range<usize> {
        let (base, index) = (lane * self.starts[self.starts.len() - 1], value.as_u32() as usize);
        base + self.starts[index]..base + self.starts[index + 1]
    }

    fn get(&self, value: Value, lane: usize) -> &[Cell] {
        &self.cells[self.range(value, lane)]
    }

    fn set(&mut self, value: Value, lane: usize, cells: &[Cell]) {
        let range = self.range(value, lane);
        self.cells[range].copy_from_slice(cells);
    }

    fn known(&self, value: Value, lane: usize) -> Result<u128> {
        self.get(value, lane)[0]
            .map_or_else(|| undefined("an unknown value decides a branch, an address or a size"), Ok)
    }

    fn rows(&self, values: &[Value], lane: usize) -> Rows {
        values.iter().map(|&value| self.get(value, lane).to_vec()).collect()
    }
}

/// Runs the kernel `name` on a row of groups. Each argument is given as its bytes.
pub fn interpret(
    (module, functions): &(Module, Vec<Function>),
    name: &str,
    arguments: &[Vec<u8>],
    group_shape: [u32; 3],
    group_count: u32,
    memory: &mut Memory,
) -> Result<()> {
    let Some(kernel) = functions.iter().find(|function| &*function.name == name) else {
        return undefined("no such kernel");
    };
    let known = |bytes: &Vec<u8>| bytes.iter().copied().map(Some).collect::<Vec<_>>();
    let row: Rows = kernel
        .signature
        .parts()
        .zip(arguments)
        .map(|((_, part), bytes)| memory::from_bytes(&known(bytes), part.ty))
        .collect();
    let addresses = functions.iter().map(|function| &*function.name).zip(FIRST_FUNCTION..).collect();
    let sizes = group_shape.iter().flat_map(|&size| (size as u16).to_le_bytes()).map(Some);
    let packet = memory.add([None; 4].into_iter().chain(sizes).collect());
    let group_size = group_shape.iter().product::<u32>() as usize;
    let mut interpreter =
        Interpreter { functions, memory, addresses, packet, group: 0, group_shape, group_size, steps: 0, depth: 0 };
    let lanes: Vec<usize> = (0..group_size).collect();
    for group in 0..group_count {
        for variable in &module.variables {
            let is_local = variable.symbol.space == AddressSpace::LOCAL;
            let bytes = match &variable.initializer {
                _ if group > 0 && !is_local => continue,
                Initializer::Data { bytes, .. } => known(bytes),
                Initializer::Zero => vec![Some(0); variable.size as usize],
                Initializer::None => vec![None; variable.size as usize],
            };
            interpreter.addresses.insert(&variable.symbol.name, interpreter.memory.add(bytes));
        }
        interpreter.group = group;
        interpreter.call(kernel, &lanes, vec![row.clone(); lanes.len()])?;
    }
    Ok(())
}

impl<'i> Interpreter<'i> {
    /// Gives what each of the group's lanes returns.
    fn call(&mut self, func: &'i Function, lanes: &[usize], arguments: Vec<Rows>) -> Result<Vec<Rows>> {
        let (mut frame, objects) = (Frame::new(func, self.group_size), self.memory.object_count());
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return undefined("its calls go too deep");
        }
        for (&lane, mut row) in lanes.iter().zip(arguments) {
            let slots = func.stack_slots.values().map(|slot| self.memory.allocate(vec![None; slot.size as usize]));
            frame.slots[lane] = slots.collect::<Result<_>>()?;
            for ((param, _), cells) in func.signature.parts().zip(&mut row) {
                if let (true, Some(address)) = (param.flags.contains(ParamFlags::BYVAL), cells[0]) {
                    let copy = self.memory.bytes(address, param.size as usize)?.to_vec();
                    cells[0] = Some(self.memory.allocate(copy)?);
                }
            }
            for &param in func[func.entry()].insts.iter().filter(|&&value| func[value].op == Op::PARAM) {
                frame.set(param, lane, &row[func[param].imm as usize]);
            }
        }
        let mut results = vec![Rows::new(); self.group_size];
        let mut waiting = BTreeMap::from([(func.entry(), lanes.to_vec())]);
        while let Some((block, mut lanes)) = waiting.pop_first() {
            lanes.sort_unstable();
            let insts = &func[block].insts;
            self.steps += (insts.len() * lanes.len()) as u64;
            if self.steps > MAX_STEPS {
                return undefined("it runs too long");
            }
            for &value in &insts[func.phis(block).len()..insts.len() - 1] {
                self.step(&mut frame, value, &lanes)?;
            }
            for lane in lanes {
                match next_block(&frame, block, lane)? {
                    Some(next) => {
                        let position = func.predecessor_index(next, block);
                        let sources: Vec<Value> = func.phis(next).iter().map(|&phi| func[phi].args[position]).collect();
                        func.phis(next)
                            .iter()
                            .zip(frame.rows(&sources, lane))
                            .for_each(|(&phi, cells)| frame.set(phi, lane, &cells));
                        waiting.entry(next).or_default().push(lane);
                    }
                    None => results[lane] = frame.rows(&func[func.terminator(block)].args, lane),
                }
            }
        }
        self.memory.free_after(objects);
        self.depth -= 1;
        Ok(results)
    }

    fn step(&mut self, frame: &mut Frame<'i>, value: Value, lanes: &[usize]) -> Result<()> {
        let inst = &frame.func[value];
        lanes::check_uniform_operands(frame, inst, lanes)?;
        match inst.op {
            Op::PARAM | Op::FENCE => {}
            Op::BARRIER if lanes.len() < self.group_size => {
                return undefined("only a part of the group comes to a barrier");
            }
            Op::BARRIER => {}
            Op::CALL => {
                let targets = lanes.iter().map(|&lane| frame.known(inst.args[0], lane)).collect::<Result<Vec<_>>>()?;
                for (address, callee) in (FIRST_FUNCTION..).zip(self.functions).filter(|(it, _)| targets.contains(it)) {
                    let callers = lanes.iter().zip(&targets).filter(|(_, target)| **target == address);
                    let callers: Vec<usize> = callers.map(|(&lane, _)| lane).collect();
                    let arguments = callers.iter().map(|&lane| frame.rows(&inst.args[1..], lane)).collect();
                    let mut results = self.call(callee, &callers, arguments)?;
                    frame
                        .tuples
                        .extend(callers.iter().map(|&lane| ((value, lane), std::mem::take(&mut results[lane]))));
                }
            }
            // The generator writes only assembly whose results, one or two, are the exclusive or of its inputs.
            Op::INLINE_ASM => {
                for &lane in lanes {
                    let xor = |a: Vec<Cell>, b: Vec<Cell>| a.into_iter().zip(b).map(|(a, b)| Some(a? ^ b?)).collect();
                    let result = frame.rows(&inst.args, lane).into_iter().reduce(xor).unwrap_or_default();
                    frame.tuples.insert((value, lane), vec![result; 2]);
                }
            }
            op if lanes::is_cross_lane(op) => {
                for wave in lanes.chunk_by(|a, b| a / 64 == b / 64) {
                    let cells: Vec<Vec<Cell>> =
                        wave.iter().map(|&lane| lanes::evaluate(frame, inst, wave, lane)).collect();
                    wave.iter().zip(cells).for_each(|(&lane, cells)| frame.set(value, lane, &cells));
                }
            }
            _ => {
                let mut cells = Vec::new();
                for &lane in lanes {
                    cells.clear();
                    self.evaluate(frame, value, lane, &mut cells)?;
                    if inst.ty != Type::VOID {
                        frame.set(value, lane, &cells);
                    }
                }
            }
        }
        Ok(())
    }

    fn evaluate(&mut self, frame: &Frame, value: Value, lane: usize, out: &mut Vec<Cell>) -> Result<()> {
        let (func, inst) = (frame.func, &frame.func[value]);
        let arg = |index: usize| frame.get(inst.args[index], lane);
        let position =
            |cell: Cell, count: usize| cell.filter(|&index| index < count as u128).map(|index| index as usize);
        match inst.op {
            Op::WORKITEM_ID => {
                let (inner, outer) = self.group_shape.split_at(func[inst.args[0]].imm as usize);
                out.push(Some((lane as u32 / inner.iter().product::<u32>() % outer[0]).into()));
            }
            Op::DISPATCH_POINTER => out.push(Some(self.packet)),
            Op::S_BUFFER_LOAD => out.extend(self.memory.read_scalar_buffer(frame, inst, lane)?),
            Op::STACK_ALLOC => {
                let bytes = vec![None; frame.known(inst.args[0], lane)? as usize];
                out.push(Some(self.memory.allocate(bytes)?));
            }
            Op::WORKGROUP_ID => out.push(Some(if func[inst.args[0]].imm == 0 { self.group.into() } else { 0 })),
            Op::SYMBOL => {
                out.push(self.addresses.get(&*func.symbols[SymbolId::from_u32(inst.imm as u32)].name).copied())
            }
            Op::STACK_ADDRESS => out.push(Some(frame.slots[lane][inst.imm as usize])),
            Op::PROJECT => out.extend(&frame.tuples[&(inst.args[0], lane)][func[inst.args[1]].imm as usize]),
            Op::BUILD => out.extend((0..inst.args.len()).map(|index| arg(index)[0])),
            Op::EXTRACT => out.push(position(arg(1)[0], arg(0).len()).and_then(|index| arg(0)[index])),
            Op::INSERT => match position(arg(2)[0], arg(0).len()) {
                Some(index) => {
                    out.extend((0..).zip(arg(0)).map(|(other, &cell)| if other == index { arg(1)[0] } else { cell }))
                }
                None => out.resize(arg(0).len(), None),
            },
            Op::SHUFFLE => {
                let lane = |index: usize| {
                    position(arg(index)[0], 2 * arg(0).len()).and_then(|at| *arg(0).iter().chain(arg(1)).nth(at)?)
                };
                out.extend((2..inst.args.len()).map(lane));
            }
            // A null fat pointer, which no cell holds.
            Op::BITCAST if inst.ty.element_bits() > 128 => out.push(None),
            Op::BITCAST => out.extend(memory::reinterpret(arg(0), func[inst.args[0]].ty, inst.ty)),
            op if op.has_access() => out.extend(self.memory.access(frame, value, lane)?),
            _ => lanewise(frame, inst, lane, out)?,
        }
        Ok(())
    }
}

fn lanewise(frame: &Frame, inst: &Inst, lane: usize, out: &mut Vec<Cell>) -> Result<()> {
    let operand = inst.args.first().map_or(inst.ty, |&first| frame.func[first].ty).element();
    for element in 0..inst.ty.lanes() as usize {
        let mut args = [Some(0); 3];
        for (slot, &arg) in args.iter_mut().zip(&inst.args) {
            let cells = frame.get(arg, lane);
            *slot = cells[element.min(cells.len() - 1)];
        }
        out.push(scalar::evaluate(inst, operand, args, lane, frame.func.attributes.float_mode)?);
    }
    Ok(())
}

fn next_block(frame: &Frame, block: Block, lane: usize) -> Result<Option<Block>> {
    let (last, successors) = (&frame.func[frame.func.terminator(block)], &frame.func[block].successors);
    Ok(Some(match last.op {
        Op::RETURN => return Ok(None),
        Op::JUMP => successors[0],
        Op::BRANCH => successors[usize::from(frame.known(last.args[0], lane)? == 0)],
        Op::SWITCH => {
            let selector = Some(frame.known(last.args[0], lane)?);
            successors[(1..last.args.len()).find(|&case| frame.get(last.args[case], lane)[0] == selector).unwrap_or(0)]
        }
        _ => return undefined("it comes to `unreachable`"),
    }))
}
