//! Moves computations that are the same in every round of a loop in front of it, as far as there are registers to
//! hold their results. The input's own invariants are out already; these come from expanding operations.

use crate::analysis::loops::{Loop, Loops};
use crate::analysis::pressure::{IsUniform, Lifetimes, Registers, is_free};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Function, Op, Value};

/// A result that saves this many instructions in each round is worth a register whatever the pressure.
const ALWAYS_WORTH: u32 = 4;

/// Each loop has a preheader. Up to `plenty` registers cost nothing.
pub fn hoist_invariants(func: &mut Function, loops: &Loops, is_uniform: IsUniform, plenty: Registers) {
    if loops.is_empty() {
        return;
    }
    let mut hoister = Hoister { loops, homes: func.defining_blocks(), weights: func.value_table(None), room: None };
    let mut own_blocks = SecondaryMap::<Loop, Vec<Block>>::new();
    for &block in &func.layout {
        loops.innermost(block).into_iter().for_each(|inner| own_blocks[inner].push(block));
    }
    for this in loops.loops.keys() {
        let invariants = hoister.find_invariants(func, this, &own_blocks[this]);
        if invariants.iter().any(|&value| hoister.weights[value] > Some(0)) {
            hoister.room.get_or_insert_with(|| Room::new(func, loops, is_uniform, plenty));
            hoister.hoist(func, this, &own_blocks[this], &invariants);
        }
        invariants.iter().for_each(|&value| hoister.weights[value] = None);
    }
}

struct Room {
    lifetimes: Lifetimes,
    /// How many more registers may be live throughout each loop.
    spare: SecondaryMap<Loop, Registers>,
}

impl Room {
    fn new(func: &Function, loops: &Loops, is_uniform: IsUniform, plenty: Registers) -> Self {
        let lifetimes = Lifetimes::new(func, loops, is_uniform);
        let (peaks, mut loop_peaks) = (lifetimes.peaks(func), SecondaryMap::<Loop, Registers>::new());
        for &block in &func.layout {
            loops
                .innermost(block)
                .into_iter()
                .for_each(|inner| loop_peaks[inner] = loop_peaks[inner].max(peaks[block]));
        }
        let most = peaks.values().fold(plenty, |most, &peak| Registers { scalar: plenty.scalar, ..most.max(peak) });
        let mut spare = SecondaryMap::new();
        for (inner, data) in &loops.loops {
            data.parent.into_iter().for_each(|outer| loop_peaks[outer] = loop_peaks[outer].max(loop_peaks[inner]));
            spare[inner] = most - loop_peaks[inner];
        }
        Room { lifetimes, spare }
    }
}

struct Hoister<'a> {
    loops: &'a Loops,
    homes: SecondaryMap<Value, Block>,
    /// For the invariants of the loop at hand: about how many instructions each takes, with those it is made from.
    weights: SecondaryMap<Value, Option<u32>>,
    room: Option<Room>,
}

/// Whether the operation most likely becomes part of its user: an offset, or the extension of an index.
fn folds_into_user(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    is_free(inst.op)
        || inst.args.is_empty() && inst.op != Op::SYMBOL
        || matches!(inst.op, Op::WORKITEM_ID | Op::WORKGROUP_ID)
        || inst.op == Op::ZEXT && inst.ty.bits() == 64
        || inst.op == Op::ADD && func[inst.args[1]].op == Op::CONST
}

impl Hoister<'_> {
    fn find_invariants(&mut self, func: &Function, this: Loop, blocks: &[Block]) -> Vec<Value> {
        let mut invariants = Vec::new();
        for &value in blocks.iter().flat_map(|&block| &func[block].insts).filter(|&&value| func[value].op.is_pure()) {
            let weight_of =
                |arg: Value| self.weights[arg].or((!self.loops.contains(this, self.homes[arg])).then_some(0));
            let own = u32::from(!folds_into_user(func, value));
            self.weights[value] =
                func[value].args.iter().try_fold(own, |sum, &arg| Some(sum.saturating_add(weight_of(arg)?)));
            invariants.extend(self.weights[value].map(|_| value));
        }
        invariants
    }

    fn hoist(&mut self, func: &mut Function, this: Loop, blocks: &[Block], invariants: &[Value]) {
        let Some(room) = &mut self.room else { return };
        let header = self.loops[this].header;
        let Some(&preheader) = func[header].predecessors.iter().find(|&&from| !self.loops.contains(this, from)) else {
            return;
        };
        // Users come first: what a hoisted value is made from goes with it, and needs no register in the loop.
        for &value in invariants.iter().rev() {
            if self.homes[value] != preheader {
                let weight = self.weights[value].filter(|_| !folds_into_user(func, value)).unwrap_or(0);
                let (size, spare) = (room.lifetimes.sizes[value], room.spare[this]);
                let fits = size.vector <= spare.vector.max(0) && size.scalar <= spare.scalar.max(0);
                if weight == 0 || !fits && (weight < ALWAYS_WORTH * size.vector.max(1) as u32 || size.scalar > 0) {
                    continue;
                }
                room.spare[this] = spare - size;
                self.homes[value] = preheader;
            }
            func[value]
                .args
                .iter()
                .filter(|&&arg| self.weights[arg].is_some())
                .for_each(|&arg| self.homes[arg] = preheader);
        }
        for &block in blocks {
            func[block].insts.retain(|&value| self.homes[value] == block);
        }
        let end = func[preheader].insts.len() - 1;
        func[preheader]
            .insts
            .splice(end..end, invariants.iter().copied().filter(|&value| self.homes[value] == preheader));
    }
}
