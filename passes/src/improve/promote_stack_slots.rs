//! Keeps stack slots in registers where only loads and stores see their addresses. A slot read at constant offsets
//! is cut into cells, each an SSA variable. A small array that is indexed by a variable becomes one vector.

use super::infer_address_spaces;
use crate::analysis::frontiers::Frontiers;
use crate::analysis::origins::{Origin, inherited_operands, origins};
use crate::bit_fields::{concatenate, from_dwords, read_field, reinterpret, shift, to_dwords};
use crate::edit::{Replacements, Values, apply_replacements};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{
    AccessFlags, Block, Builder, Dominators, EdgeIndices, Function, Inst, Op, Result, StackSlotId, Type, Value,
};
use std::ops::Range;

/// Indexed arrays take at most this many lanes each, since every access compares the index with all of them.
const MOST_LANES: u32 = 32;
/// All the accesses of an indexed array together may take this many selects.
const MOST_SELECTS: u32 = 160;
const MOST_ROUNDS: u32 = 4;

/// A load or store of a slot.
#[derive(Clone, Copy)]
struct Use {
    value: Value,
    block: Block,
    ty: Type,
    offset: Option<u32>,
    align: u32,
}

#[derive(Default)]
struct Cell {
    bytes: Range<u32>,
    ty: Option<Type>,
    stores: Vec<Block>,
    /// Some block reads it before it writes it.
    crosses_blocks: bool,
}

/// `indexed_dwords` is how many registers the indexed arrays may take together.
pub fn promote_stack_slots(func: &mut Function, mut indexed_dwords: u32) -> Result<()> {
    // A promoted slot may have held the address of another, perhaps as a flat pointer.
    for _ in 0..MOST_ROUNDS {
        if func.stack_slots.is_empty() || !func.insts().any(|value| func[value].op == Op::STACK_ADDRESS) {
            break;
        }
        infer_address_spaces(func)?;
        if !promote(func, &mut indexed_dwords) {
            break;
        }
    }
    Ok(())
}

/// Says whether it promoted a slot.
fn promote(func: &mut Function, indexed_dwords: &mut u32) -> bool {
    let mut slots = find_uses(func);
    slots.sort_by_key(|&(slot, _)| func.stack_slots[slot].size);
    let mut variables = Variables { cells: Vec::new(), plans: func.value_table(None) };
    let mut is_promoted = SecondaryMap::<StackSlotId, bool>::new();
    for (slot, uses) in slots {
        let size = func.stack_slots[slot].size;
        if uses.iter().all(|access| access.offset.is_some()) {
            variables.add_cells(func, &uses);
        } else if let Some(ty) = vector_type(size, &uses).filter(|ty| ty.lanes() <= *indexed_dwords) {
            *indexed_dwords -= ty.lanes();
            variables.add_vector(func, ty, &uses);
        } else {
            continue;
        }
        is_promoted[slot] = true;
    }
    if variables.cells.is_empty() {
        return false;
    }
    // With the slot at address zero, what is left of an address is its offset.
    let mut replacements = Replacements::new();
    let addresses: Vec<Value> = func.insts().filter(|&value| func[value].op == Op::STACK_ADDRESS).collect();
    for address in addresses {
        if is_promoted[StackSlotId::from_u32(func[address].imm as u32)] {
            replacements[address] = func.constant(func[address].ty, 0).into();
        }
    }
    variables.rename(func, &mut replacements);
    apply_replacements(func, &replacements);
    func.remove_dead_code();
    true
}

/// The slots whose addresses reach nothing but loads and stores, with those in the layout's order.
fn find_uses(func: &Function) -> Vec<(StackSlotId, Vec<Use>)> {
    let slots = origins(func, |inst, _| match inst.op {
        Op::STACK_ADDRESS => Origin::One(StackSlotId::from_u32(inst.imm as u32)),
        _ => Origin::Mixed,
    });
    let mut offsets = func.value_table(None::<u32>);
    let mut uses: Vec<Option<Vec<Use>>> = vec![Some(Vec::new()); func.stack_slots.len()];
    for &block in &func.layout {
        for &value in &func[block].insts {
            let inst = &func[value];
            offsets[value] = match inst.op {
                Op::STACK_ADDRESS => Some(0),
                Op::PTRADD => (offsets[inst.args[0]].zip(func.as_constant(inst.args[1])))
                    .map(|(offset, step)| offset.wrapping_add(step as u32)),
                _ => None,
            };
            for (index, &arg) in inst.args.iter().enumerate() {
                let Some(slot) = slots[arg].known() else { continue };
                let (size, uses) = (func.stack_slots[slot].size, &mut uses[slot.as_u32() as usize]);
                if index == 0 && matches!(inst.op, Op::LOAD | Op::STORE) {
                    let (ty, access) = (inst.args.get(1).map_or(inst.ty, |&data| func[data].ty), func.access(value));
                    let is_inside = offsets[arg].unwrap_or(0).checked_add(ty.bytes()).is_some_and(|end| end <= size);
                    if is_inside && !access.flags.contains(AccessFlags::VOLATILE) {
                        uses.iter_mut().for_each(|uses| {
                            uses.push(Use { value, block, ty, offset: offsets[arg], align: access.align })
                        });
                        continue;
                    }
                } else if slots[value] == slots[arg] && inherited_operands(inst).contains(&arg) {
                    continue;
                }
                *uses = None;
            }
        }
    }
    let kept = func.stack_slots.keys().zip(uses).filter_map(|(slot, uses)| Some((slot, uses?)));
    kept.filter(|(_, uses)| !uses.is_empty()).collect()
}

/// The vector whose lanes every use reads or writes whole, if there is one.
fn vector_type(size: u32, uses: &[Use]) -> Option<Type> {
    let grain = |access: &Use| access.offset.unwrap_or(access.align) | access.ty.bytes();
    let lane_bytes = 1 << uses.iter().fold(4, |grains, access| grains | grain(access)).trailing_zeros();
    let lanes = size.div_ceil(lane_bytes);
    let indexed_lanes: u32 =
        uses.iter().filter(|access| access.offset.is_none()).map(|access| access.ty.bytes() / lane_bytes).sum();
    (lanes <= MOST_LANES
        && lanes.saturating_mul(indexed_lanes) <= MOST_SELECTS
        && uses.iter().all(|access| access.ty.bits().is_multiple_of(8)))
    .then(|| Type::int(8 * lane_bytes).vector(lanes))
}

#[derive(Clone)]
enum Plan {
    /// The cells that the access covers.
    Cells(Range<u32>),
    /// The one cell that is the whole array, and the access's offset in it if that is constant.
    Lanes(u32, Option<u32>),
}

struct Variables {
    cells: Vec<Cell>,
    plans: SecondaryMap<Value, Option<Plan>>,
}

impl Variables {
    fn add_cells(&mut self, func: &Function, uses: &[Use]) {
        let bytes_of = |access: &Use| access.offset.map_or(0..0, |start| start..start + access.ty.bytes());
        let mut spans: Vec<(Range<u32>, Type)> = uses.iter().map(|access| (bytes_of(access), access.ty)).collect();
        spans.sort_by_key(|(bytes, _)| bytes.start);
        let first = self.cells.len();
        let mut rest = &spans[..];
        while let [(bytes, ty), ..] = rest {
            let mut end = bytes.end;
            let overlaps =
                |(other, _): &&(Range<u32>, Type)| (other.start < end).then(|| end = end.max(other.end)).is_some();
            let (cluster, later) = rest.split_at(rest.iter().take_while(overlaps).count());
            if cluster.iter().all(|(other, other_type)| other == bytes && other_type.bits() == ty.bits()) {
                self.cells.push(Cell { bytes: bytes.clone(), ty: Some(*ty), ..Cell::default() });
            } else {
                let edges = cluster.iter().flat_map(|(bytes, _)| [bytes.start, bytes.end]);
                let mut cuts: Vec<u32> = edges.chain((bytes.start..end).step_by(4)).collect();
                cuts.sort_unstable();
                cuts.dedup();
                self.cells.extend(cuts.windows(2).map(|cut| Cell { bytes: cut[0]..cut[1], ..Cell::default() }));
            }
            rest = later;
        }
        for access in uses {
            let Range { start, end } = bytes_of(access);
            let [from, to] =
                [start, end].map(|at| first + self.cells[first..].partition_point(|cell| cell.bytes.start < at));
            self.plans[access.value] = Some(Plan::Cells(from as u32..to as u32));
            for cell in &mut self.cells[from..to] {
                cell.note(access.block, func[access.value].op == Op::STORE);
            }
        }
    }

    fn add_vector(&mut self, func: &Function, ty: Type, uses: &[Use]) {
        let mut cell = Cell { ty: Some(ty), crosses_blocks: true, ..Cell::default() };
        for access in uses {
            self.plans[access.value] = Some(Plan::Lanes(self.cells.len() as u32, access.offset));
            cell.note(access.block, func[access.value].op == Op::STORE);
        }
        self.cells.push(cell);
    }

    /// Walks the dominator tree with each cell's current value, and replaces the loads and stores.
    fn rename(mut self, func: &mut Function, replacements: &mut Replacements) {
        let dominators = Dominators::new(func);
        let mut frontiers = Frontiers::new(func, &dominators);
        let edges = EdgeIndices::new(func);
        let mut phis = func.block_table(Vec::new());
        for (index, cell) in self.cells.iter_mut().enumerate().filter(|(_, cell)| cell.crosses_blocks) {
            for join in frontiers.iterated(std::mem::take(&mut cell.stores)) {
                let operands = vec![func.undef(cell.ty()); func[join].predecessors.len()];
                let phi = Inst::new(Op::PHI, cell.ty(), &operands, func[func.terminator(join)].location);
                phis[join].push((index, func.values.push(phi)));
            }
        }
        let mut current: Vec<Value> = self.cells.iter().map(|cell| func.undef(cell.ty())).collect();
        // What to restore on leaving a subtree: the block that changed a cell, the cell, and its value before.
        let mut undo: Vec<(Block, usize, Value)> = Vec::new();
        for block in dominators.preorder() {
            while let Some((_, cell, old)) = undo.pop_if(|(changer, ..)| !dominators.dominates(*changer, block)) {
                current[cell] = old;
            }
            let insts = std::mem::replace(&mut func[block].insts, phis[block].iter().map(|&(_, phi)| phi).collect());
            let mut assign = |current: &mut [Value], cell: usize, value| {
                undo.push((block, cell, std::mem::replace(&mut current[cell], value)));
            };
            phis[block].iter().for_each(|&(cell, phi)| assign(&mut current, cell, phi));
            for value in insts {
                let Some(plan) = &self.plans[value] else {
                    func[block].insts.push(value);
                    continue;
                };
                let location = func[value].location;
                let b = &mut Builder::new(func, block, location);
                if b.func[value].op == Op::LOAD {
                    replacements[value] = self.load(b, value, plan, &current).into();
                } else {
                    let (first, values) = self.store(b, value, plan, &current);
                    (first..).zip(values).for_each(|(cell, value)| assign(&mut current, cell, value));
                }
            }
            for successor in func[block].successors.clone().into_iter().filter(|&to| !phis[to].is_empty()) {
                let edge = edges.of(func, block, successor);
                phis[successor].iter().for_each(|&(cell, phi)| func[phi].args[edge] = current[cell]);
            }
        }
    }

    fn load(&self, b: &mut Builder, load: Value, plan: &Plan, current: &[Value]) -> Value {
        let ty = b.func[load].ty;
        let pieces = match *plan {
            Plan::Cells(ref cells) => Values::from_slice(&current[cells.start as usize..cells.end as usize]),
            Plan::Lanes(cell, offset) => {
                let (vector, lane) = (current[cell as usize], self.cells[cell as usize].ty().element());
                let indices = lane_indices(b, load, offset, lane);
                indices.iter().map(|&index| b.op(Op::EXTRACT, lane, &[vector, index])).collect()
            }
        };
        if b.func[pieces[0]].ty.bits() == ty.bits() {
            return reinterpret(b, pieces[0], ty);
        }
        let dwords = concatenate(b, &pieces);
        from_dwords(b, &dwords, 0, ty)
    }

    /// The first cell that changes, and the new values from there on.
    fn store(&self, b: &mut Builder, store: Value, plan: &Plan, current: &[Value]) -> (usize, Values) {
        let data = b.func[store].args[1];
        match *plan {
            Plan::Cells(ref cells) => {
                let types = self.cells[cells.start as usize..cells.end as usize].iter().map(Cell::ty);
                (cells.start as usize, cut(b, data, types))
            }
            Plan::Lanes(cell, offset) => {
                let ty = self.cells[cell as usize].ty();
                let indices = lane_indices(b, store, offset, ty.element());
                let lanes = cut(b, data, std::iter::repeat_n(ty.element(), indices.len()));
                let insert = |vector, (lane, index)| b.op(Op::INSERT, ty, &[vector, lane, index]);
                let vector = lanes.into_iter().zip(indices).fold(current[cell as usize], insert);
                (cell as usize, Values::from_slice(&[vector]))
            }
        }
    }
}

impl Cell {
    fn ty(&self) -> Type {
        self.ty.unwrap_or_else(|| Type::int(8 * self.bytes.len() as u32))
    }

    fn note(&mut self, block: Block, is_store: bool) {
        match self.stores.last() {
            Some(&last) if last == block => {}
            _ if is_store => self.stores.push(block),
            _ => self.crosses_blocks = true,
        }
    }
}

/// Consecutive pieces of the value, of these types.
fn cut(b: &mut Builder, value: Value, types: impl Iterator<Item = Type>) -> Values {
    let (mut dwords, mut offset) = (None, 0);
    let piece = |ty: Type| {
        if ty.bits() == b.func[value].ty.bits() {
            return reinterpret(b, value, ty);
        }
        let dwords = dwords.get_or_insert_with(|| to_dwords(b, value));
        offset += ty.bits();
        read_field(b, dwords, offset - ty.bits(), ty)
    };
    types.map(piece).collect()
}

fn lane_indices(b: &mut Builder, access: Value, offset: Option<u32>, lane: Type) -> Values {
    let count = b.func.access(access).bytes / lane.bytes();
    if let Some(offset) = offset {
        return (0..count).map(|index| b.i32(offset / lane.bytes() + index)).collect();
    }
    let offset = b.bitcast(b.func[access].args[0], Type::I32);
    let first = shift(b, Op::LSHR, offset, lane.bytes().ilog2());
    (0..count).map(|index| if index == 0 { first } else { b.binary_constant(Op::ADD, first, index.into()) }).collect()
}
