//! Moves between files and forms, and the sharing of those that many instructions need.
//!
//! A constant or a copy of an SGPR is made once for a block, or once before the loop in which it cannot change.

use super::Lowering;
use crate::machine::mir::{File, Inst, Kind, Operand, Regs, Traits, Unit};
use crate::select::Bank;
use cranelift_entity::SecondaryMap;
use ranchero_gcn_isa::{Class, Format, Opcode, inline_constant};
use ranchero_ir::{Block, Op, Type, Value};
use rustc_hash::FxHashMap;

/// A VGPR copy that was last used more than this many instructions ago is made again, to keep it short-lived.
const VECTOR_REUSE_DISTANCE: usize = 64;
/// SGPRs serve this many levels of the dominator tree.
const SCALAR_REUSE_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wanted {
    Copy(File, Operand, u32),
    Address(u32),
    /// A descriptor in SGPRs, from its four dwords.
    Descriptor([Operand; 4]),
}

#[derive(Clone, Copy)]
struct Made {
    regs: Regs,
    home: Block,
    /// The index in its machine block of the instruction that last used it.
    last_use: usize,
}

#[derive(Default)]
pub struct Cache {
    made: FxHashMap<Wanted, Made>,
    /// The index of the machine block that holds each block's terminator.
    ends: SecondaryMap<Block, u32>,
    /// The first unit that was made in each block.
    first_units: SecondaryMap<Block, Unit>,
}

impl Cache {
    /// Making a constant again costs less than keeping it across a call.
    pub fn forget(&mut self) {
        self.made = FxHashMap::default();
    }

    pub fn note_end_of(&mut self, block: Block, index: usize) {
        self.ends[block] = index as u32;
    }

    pub fn note_start_of(&mut self, block: Block, first_unit: Unit) {
        self.first_units[block] = first_unit;
    }
}

fn newest_unit(dwords: [Operand; 4]) -> Option<Unit> {
    dwords.iter().filter_map(|dword| dword.regs()).map(|regs| regs.first).max()
}

impl Lowering<'_> {
    pub(super) fn copy(&mut self, to: Regs, from: Operand) {
        let file = self.program.file(to.first);
        let opcode = match (from, file) {
            (Operand::None, _) => return self.push(Inst::pseudo(Kind::Undefined, &[to], &[])),
            (Operand::Regs(from), _) if self.program.file(from.first) == file && !from.overlaps(Regs::EXEC) => {
                let count = to.len().min(from.len());
                return self.push(Inst::pseudo(Kind::Copy, &[to.part(0, count)], &[from.part(0, count).into()]));
            }
            (_, File::Vector) => Opcode::V_MOV_B32,
            _ if self.program.is_vector(from) => Opcode::V_READFIRSTLANE_B32,
            _ if to.len() == 2 && self.is_pair_move(to, from) => return self.emit(Opcode::S_MOV_B64, &[to], &[from]),
            _ => Opcode::S_MOV_B32,
        };
        for dword in 0..from.regs().map_or(to.len(), |from| from.len().min(to.len())) {
            self.emit(opcode, &[to.part(dword, 1)], &[from.part(dword, 1)]);
        }
    }

    fn is_pair_move(&self, to: Regs, from: Operand) -> bool {
        let start = if to.is_virtual() { self.program.register(to.first).regs.first } else { 0 };
        let fits = |bits| inline_constant(bits, Type::I64, self.processor).is_some() || bits < 1 << 31;
        (to.first - start).is_multiple_of(2) && from.constant().is_none_or(fits)
    }

    /// Copies a value of any bank, a boolean too, to registers of `bank`.
    pub(super) fn copy_value(&mut self, to: Regs, bank: Bank, value: Value) {
        let source = match (bank, self.bank(value)) {
            (Bank::Mask, _) => self.mask_operand(value),
            _ if self.func[value].op.is_floating() => self.operand(value),
            (Bank::Vector, Bank::Mask) if self.func[value].ty == Type::I1 => {
                let mask = self.mask_operand(value);
                let mask = self.in_file(File::Scalar, mask, 2).into();
                return self.emit(Opcode::V_CNDMASK_B32, &[to], &[Operand::int(0), Operand::int(1), mask]);
            }
            (_, Bank::Mask | Bank::Scc) if self.func[value].ty == Type::I1 && to.len() == 1 => {
                self.load_scc(value);
                self.compute(Opcode::S_CSELECT_B32, &[Operand::int(1), Operand::int(0)]).into()
            }
            _ => self.operand(value),
        };
        self.copy(to, source);
    }

    /// A boolean of any bank as a lane mask.
    pub(super) fn mask_operand(&mut self, value: Value) -> Operand {
        let inst = &self.func[value];
        match self.bank(value) {
            _ if inst.op.is_floating() && inst.ty == Type::I1 => Operand::int(-i32::from(inst.imm != 0)),
            _ if inst.op.is_floating() => Operand::bits(inst.imm),
            bank if bank == Bank::Mask || inst.ty.dword_count() == 2 => match self.operand(value) {
                Operand::None => Operand::int(0),
                operand => operand,
            },
            Bank::Vector => {
                let operand = self.operand(value);
                let regs = self.in_file(File::Vector, operand, 1);
                self.compute(Opcode::V_CMP_NE_U32, &[Operand::int(0), regs.into()]).into()
            }
            _ => {
                self.load_scc(value);
                self.compute(Opcode::S_CSELECT_B64, &[Operand::int(-1), Operand::int(0)]).into()
            }
        }
    }

    /// Whether a mask is known to be clear in the lanes that are inactive here.
    pub(super) fn is_clean_mask(&self, value: Value) -> bool {
        self.is_clean_within(value, 3)
    }

    fn is_clean_within(&self, value: Value, depth: u32) -> bool {
        let inst = &self.func[value];
        let is_local = self.locations[value].regs().is_some_and(|regs| regs.first >= self.first_unit);
        let is_clean = |index: usize| depth > 0 && self.is_clean_within(inst.args[index], depth - 1);
        match Opcode::from_op(inst.op) {
            Some(opcode) if opcode.format() == Format::Vopc => is_local,
            Some(Opcode::S_AND_B64) => is_clean(0) || is_clean(1),
            Some(Opcode::S_OR_B64 | Opcode::S_XOR_B64) => is_clean(0) && is_clean(1),
            Some(Opcode::S_ANDN2_B64) => is_clean(0),
            _ => inst.op == Op::ACTIVE_LANES,
        }
    }

    /// Puts a uniform boolean of any bank in SCC.
    pub(super) fn load_scc(&mut self, value: Value) {
        let inst = &self.func[value];
        let is_flag = !inst.op.is_floating() && self.bank(value) == Bank::Scc;
        let producer = if is_flag && inst.op == Op::PROJECT { inst.args[0] } else { value };
        // The flag of a mask operation says whether any bit is set, in an inactive lane too.
        if self.scc_holds == Some(producer) && (is_flag || self.is_clean_mask(value)) {
            return;
        }
        match Opcode::from_op(self.func[producer].op) {
            Some(opcode) if is_flag && opcode.results().last().is_some_and(|slot| slot.class == Class::Scc) => {
                self.emit_instruction(producer, opcode);
            }
            _ if is_flag => self.load_scc(inst.args[0]),
            _ if !inst.op.is_floating() && self.bank(value) != Bank::Scalar => {
                let mask = self.mask_operand(value);
                self.compute(Opcode::S_AND_B64, &[mask, Regs::EXEC.into()]);
            }
            _ => {
                let operand = match self.operand(value) {
                    Operand::None => Operand::int(0),
                    operand => operand,
                };
                self.emit(Opcode::S_CMP_LG_U32, &[], &[operand, Operand::int(0)]);
            }
        }
        self.scc_holds = is_flag.then_some(producer);
    }

    pub(super) fn prefer_vcc(&mut self, mask: Operand) {
        if let Some(regs) = mask.regs().filter(|regs| regs.is_virtual()) {
            let register = self.program.register_mut(regs.first);
            register.vcc_gain = register.vcc_gain.saturating_add(1);
        }
    }

    /// The operand in registers of the file. A VGPR that goes to SGPRs must be uniform.
    #[inline]
    pub(super) fn in_file(&mut self, file: File, operand: Operand, count: u32) -> Regs {
        match operand {
            Operand::Regs(regs) if self.program.file(regs.first) == file => regs,
            Operand::None => {
                let regs = self.program.new_register(file, count);
                self.copy(regs, operand);
                regs
            }
            _ => self.shared(Wanted::Copy(file, operand.part(0, count), count)),
        }
    }

    pub(super) fn has_vector_copy(&self, operand: Operand, count: u32) -> bool {
        let wanted = Wanted::Copy(File::Vector, operand.part(0, count), count);
        self.find(wanted, self.home(wanted)).is_some()
    }

    pub(super) fn shared_descriptor(&mut self, dwords: [Operand; 4]) -> Regs {
        self.shared(Wanted::Descriptor(dwords))
    }

    pub(super) fn shared_address(&mut self, symbol: Value) -> Regs {
        self.shared(Wanted::Address(self.func[symbol].imm as u32)).part(0, self.shape(symbol).1)
    }

    pub(super) fn address(&mut self, symbol: u32) -> Regs {
        let result = self.program.new_register(File::Scalar, 2);
        self.push(Inst::pseudo(Kind::Address, &[result], &[]).with_modifiers(symbol).with_traits(Traits::WRITES_SCC));
        result
    }

    /// The block that is to make it. SGPRs are plentiful, so they are made before the outermost loop.
    fn home(&self, wanted: Wanted) -> Block {
        let loops = &self.divergence.loops;
        let mut around = loops.around(self.block).take(4).map(|it| loops[it].header);
        let header = match wanted {
            Wanted::Copy(File::Vector, Operand::Constant(_), _) => around.next(),
            Wanted::Copy(File::Vector, Operand::Regs(regs), _) if regs.is_virtual() => {
                around.next().filter(|&header| regs.first < self.materialized.first_units[header])
            }
            Wanted::Copy(_, Operand::Regs(_), _) => None,
            Wanted::Descriptor(dwords) => {
                around.take_while(|&header| newest_unit(dwords) < Some(self.materialized.first_units[header])).last()
            }
            _ => around.last(),
        };
        header.map_or(self.block, |header| self.divergence.order.anchor(header))
    }

    /// A descriptor that another arm has made already is made in front of this arm's branch, for later arms too.
    fn home_above_arm(&self, wanted: Wanted) -> Block {
        let anchor = self.divergence.order.anchor(self.block);
        match wanted {
            Wanted::Descriptor(dwords)
                if !self.has_own_exec
                    && self.func[self.block].predecessors[..] == [anchor]
                    && self.materialized.made.contains_key(&wanted)
                    && newest_unit(dwords) < Some(self.materialized.first_units[self.block]) =>
            {
                anchor
            }
            _ => self.block,
        }
    }

    fn find(&self, wanted: Wanted, home: Block) -> Option<Made> {
        let made = *self.materialized.made.get(&wanted)?;
        let is_usable = match wanted {
            Wanted::Copy(File::Vector, ..) => {
                let is_near = self.current.insts.len().wrapping_sub(made.last_use) < VECTOR_REUSE_DISTANCE;
                made.home == home && (home != self.block || is_near)
            }
            _ => {
                let dominators = std::iter::successors(Some(home), |&block| Some(self.divergence.order.anchor(block)));
                dominators.take(SCALAR_REUSE_DEPTH).any(|block| block == made.home)
            }
        };
        is_usable.then_some(made)
    }

    /// Descriptors mostly end in the same two constants, which one move takes from an earlier descriptor.
    fn make_descriptor(&mut self, dwords: [Operand; 4], home: Block) -> Regs {
        let regs = self.program.new_register(File::Scalar, 4);
        let mut count = 4;
        if let [.., Operand::Constant([low, _]), Operand::Constant([high, _])] = dwords
            && !self.has_own_exec
        {
            let (wanted, end) = (Wanted::Copy(File::Scalar, Operand::Constant([low, high]), 2), regs.part(2, 2));
            if let Some(earlier) = self.find(wanted, home) {
                self.copy(end, earlier.regs.into());
                count = 2;
            }
            self.materialized.made.insert(wanted, Made { regs: end, home, last_use: 0 });
        }
        (0..count).zip(dwords).for_each(|(index, dword)| self.copy(regs.part(index, 1), dword));
        regs
    }

    fn shared(&mut self, wanted: Wanted) -> Regs {
        let home = if self.has_own_exec { self.block } else { self.home(wanted) };
        let found = self.find(wanted, home).filter(|_| !self.has_own_exec);
        let home = if found.is_none() && home == self.block { self.home_above_arm(wanted) } else { home };
        let regs = found.map(|made| made.regs).unwrap_or_else(|| {
            let start = self.current.insts.len();
            let regs = match wanted {
                Wanted::Address(symbol) => self.address(symbol),
                Wanted::Descriptor(dwords) => self.make_descriptor(dwords, home),
                Wanted::Copy(file, operand, count) => {
                    let regs = self.program.new_register(file, count);
                    self.copy(regs, operand);
                    regs
                }
            };
            if home != self.block {
                let earlier = &mut self.program.blocks[self.materialized.ends[home] as usize].insts;
                let end = earlier.iter().rposition(|inst| !matches!(inst.kind, Kind::Branch(_))).map_or(0, |it| it + 1);
                earlier.splice(end..end, self.current.insts.drain(start..));
            }
            regs
        });
        // A physical register may change.
        if !self.has_own_exec && !matches!(wanted, Wanted::Copy(_, Operand::Regs(regs), _) if !regs.is_virtual()) {
            let home = found.map_or(home, |made| made.home);
            self.materialized.made.insert(wanted, Made { regs, home, last_use: self.current.insts.len() });
        }
        regs
    }
}
