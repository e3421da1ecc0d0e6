//! Gives a selected instruction operands that it can encode, as the opcode table describes them.

use super::Lowering;
use crate::machine::mir::{File, Inst, Kind, Operand, Regs, Traits};
use ranchero_gcn_isa::{
    Class, Features, Field, Format, Modifiers, Opcode, Properties, Slot, Unit, inline_constant, literal,
};
use ranchero_ir::{Type, Value};
use smallvec::SmallVec;

pub struct M0State {
    pub holds: Operand,
    /// It is given something other than the LDS limit.
    pub has_other_use: bool,
}

impl Default for M0State {
    fn default() -> Self {
        M0State { holds: Operand::None, has_other_use: false }
    }
}

const NO_LDS_LIMIT: Operand = Operand::Constant([u32::MAX, 0]);

/// The slot of an old value that part of the result keeps.
const OLD_VALUE: Slot = Slot { class: Class::Vgpr, ty: Type::VOID, dwords: 0, is_tied: true, is_optional: true };

pub fn result_shape(slot: Slot) -> (File, u32) {
    match slot.class {
        Class::Vgpr | Class::Any => (File::Vector, slot.dwords.into()),
        Class::Mask | Class::Vcc => (File::Scalar, 2),
        _ => (File::Scalar, slot.dwords.into()),
    }
}

/// An instruction whose operands are being made legal.
struct Draft {
    opcode: Opcode,
    /// The opcode's sources.
    slots: &'static [Slot],
    modifiers: Modifiers,
    sources: SmallVec<[Operand; 5]>,
    /// The dwords of each source.
    sizes: SmallVec<[u32; 5]>,
    /// It takes an encoding whose masks are in VCC.
    needs_vcc: bool,
}

impl Draft {
    fn slot(&self, index: usize) -> Slot {
        *self.slots.get(index).unwrap_or(&OLD_VALUE)
    }

    fn set_opcode(&mut self, opcode: Opcode) {
        (self.opcode, self.slots) = (opcode, opcode.sources());
    }

    fn swap(&mut self, lowering: &Lowering) {
        if let Some((opcode, modifiers)) =
            self.opcode.swapped(lowering.processor).zip(self.modifiers.swapped(self.opcode))
        {
            self.set_opcode(opcode);
            self.modifiers = modifiers;
            self.sources.swap(0, 1);
            self.sizes.swap(0, 1);
        }
    }
}

impl Lowering<'_> {
    pub(super) fn lower_instruction(&mut self, value: Value, opcode: Opcode) {
        // A comparison is emitted where its flag is read.
        if opcode.format() == Format::Sopc && !opcode.results().is_empty() {
            return;
        }
        let results = self.emit_instruction(value, opcode);
        if let Some(first) = results.first() {
            self.locations[value] =
                first.part(0, first.len().min(self.shape(value).1.max(opcode.results()[0].dwords.into()))).into();
            self.side_registers[value] = results.get(1).copied();
        }
    }

    /// Returns the registers of its results.
    pub(super) fn emit_instruction(&mut self, value: Value, opcode: Opcode) -> SmallVec<[Regs; 2]> {
        let inst = &self.func[value];
        let modifiers = Modifiers((inst.imm >> 32) as u32);
        let mut draft = Draft {
            opcode,
            slots: opcode.sources(),
            modifiers,
            sources: SmallVec::new(),
            sizes: SmallVec::new(),
            needs_vcc: false,
        };
        let mut flag = None;
        for (index, &arg) in inst.args.iter().enumerate() {
            let slot = draft.slot(index);
            draft.sources.push(match slot.class {
                Class::Scc => {
                    flag = Some(arg);
                    Operand::None
                }
                Class::Mask | Class::Vcc => self.mask_operand(arg),
                // Without 16-bit instructions, no encoding holds a half-precision constant.
                _ if slot.ty == Type::F16 && !self.processor.has(Features::INSTS_16_BIT) => match self.operand(arg) {
                    constant @ Operand::Constant(_) => {
                        let register = self.program.new_register(File::Vector, 1);
                        self.copy(register, constant);
                        register.into()
                    }
                    other => other,
                },
                _ => self.operand(arg),
            });
            draft.sizes.push(if slot.dwords == 0 { self.shape(arg).1 } else { slot.dwords.into() });
        }
        let waterfall = match opcode.unit() {
            Unit::Valu => {
                self.legalize_vector_alu(&mut draft);
                None
            }
            Unit::Vmem => self.legalize_memory(&mut draft),
            _ => {
                self.legalize_by_class(&mut draft);
                None
            }
        };
        let results = self.results_of(value, &mut draft);
        if let Some(flag) = flag {
            self.load_scc(flag);
        }
        self.emit_draft(value, &mut draft, &results);
        if let Some(waterfall) = waterfall {
            self.end_waterfall(waterfall);
        }
        results
    }

    fn results_of(&mut self, value: Value, draft: &mut Draft) -> SmallVec<[Regs; 2]> {
        let mut results = SmallVec::new();
        let slots = draft.slots;
        let mut tied = (0..draft.sources.len()).filter(|&index| slots.get(index).unwrap_or(&OLD_VALUE).is_tied);
        for &slot in draft.opcode.results().iter().filter(|slot| slot.class != Class::Scc) {
            let (file, count) = result_shape(slot);
            let old = tied.next();
            // An old value may be longer than the slot says, by a status word.
            let count = if count == 0 { self.shape(value).1 } else { count }.max(old.map_or(0, |old| draft.sizes[old]));
            let result = self.program.new_register(file, count);
            // It writes its lane even if that is inactive, where a shared VGPR may hold a waiting lane's value.
            if draft.opcode == Opcode::V_WRITELANE_B32 && !(self.is_kernel() && self.exec_plan.is_empty()) {
                self.program.register_mut(result.first).is_whole_wave = true;
            }
            if let Some(old) = old {
                self.copy(result, draft.sources[old]);
                draft.sources[old] = result.into();
            }
            results.push(result);
        }
        results
    }

    fn emit_draft(&mut self, value: Value, draft: &mut Draft, results: &[Regs]) {
        let opcode = draft.opcode;
        let mut defs = SmallVec::<[Regs; 2]>::from_slice(results);
        let mut mask_result = None;
        if opcode.unit() == Unit::Valu {
            let is_short = self.may_be_short(draft);
            for index in 0..draft.sources.len() {
                let class = draft.slot(index).class;
                if class == Class::Vcc || (class == Class::Mask && draft.needs_vcc) {
                    self.copy(Regs::VCC, draft.sources[index]);
                    self.prefer_vcc(std::mem::replace(&mut draft.sources[index], Regs::VCC.into()));
                } else if class == Class::Mask && is_short {
                    self.prefer_vcc(draft.sources[index]);
                }
            }
            if let Some(index) = opcode.results().iter().position(|slot| slot.class == Class::Mask) {
                if is_short || draft.needs_vcc {
                    self.prefer_vcc(defs[index].into());
                }
                mask_result = draft.needs_vcc.then(|| std::mem::replace(&mut defs[index], Regs::VCC));
                mask_result = mask_result.filter(|_| index == 0 || self.is_projected[value]);
            }
        }
        let mut inst = Inst::new(opcode, &defs, &draft.sources).with_modifiers(draft.modifiers.0);
        if opcode.reads_lds_limit(self.processor) && !inst.traits.contains(Traits::READS_M0) {
            self.set_m0(NO_LDS_LIMIT);
            inst.traits |= Traits::READS_M0;
        } else if opcode.format() == Format::Ds
            && draft.modifiers.has(Field::GDS)
            && !inst.traits.contains(Traits::READS_M0)
        {
            self.set_m0(Operand::int(0xffff));
            inst.traits |= Traits::READS_M0;
        }
        // A replay after a page fault reads the address again, when part of the result may have been written.
        let is_replayed = self.processor.has(Features::XNACK) && opcode.unit() == Unit::Smem;
        let overlaps = opcode == Opcode::V_INTERP_P1_F32 && self.processor.has(Features::LDS_BANK_COUNT_16);
        if overlaps || (is_replayed && defs.first().is_some_and(|result| result.len() > 1)) {
            inst.traits |= Traits::EARLY_CLOBBER;
        }
        let writes_scc = inst.traits.contains(Traits::WRITES_SCC);
        if opcode.has(Properties::LOAD | Properties::STORE | Properties::ATOMIC) {
            self.emit_access(value, inst);
        } else {
            self.push(inst);
        }
        if writes_scc {
            self.scc_holds = Some(value);
        }
        if let Some(result) = mask_result {
            self.copy(result, Regs::VCC.into());
        }
    }

    /// Whether it has the 32-bit encoding, given VCC for its masks.
    fn may_be_short(&self, draft: &Draft) -> bool {
        let format = draft.opcode.encoding(self.processor).map(|encoding| encoding.format);
        matches!(format, Some(Format::Vop1 | Format::Vop2 | Format::Vopc))
            && draft.modifiers == Modifiers::NONE
            && (format == Some(Format::Vop1)
                || draft.sources.get(1).is_none_or(|&second| self.program.is_vector(second)))
    }

    #[inline]
    fn is_literal(&self, operand: Operand, slot: Slot) -> bool {
        operand.constant().is_some_and(|bits| inline_constant(bits, slot.ty, self.processor).is_none())
    }

    /// Meets what each slot asks by itself. Of the `Scalar` slots, one may hold a literal.
    fn legalize_by_class(&mut self, draft: &mut Draft) {
        let mut taken_literal = None;
        for index in 0..draft.sources.len() {
            let (slot, operand, size) = (draft.slot(index), draft.sources[index], draft.sizes[index]);
            let takes_constant = matches!(slot.class, Class::Any | Class::Scalar | Class::ScalarInline);
            draft.sources[index] = match (slot.class, operand) {
                _ if slot.is_tied => continue,
                (Class::Scc | Class::Literal, _) => continue,
                (_, Operand::None) if slot.is_optional => continue,
                (_, Operand::None) if takes_constant => Operand::int(0),
                (Class::Any, _) | (Class::Vcc, Operand::Constant(_)) => continue,
                (Class::M0, _) => {
                    self.set_m0(operand);
                    Operand::None
                }
                (Class::Vgpr, _) => self.in_file(File::Vector, operand, size).into(),
                (_, Operand::Constant(_)) if takes_constant && !self.is_literal(operand, slot) => continue,
                (Class::Scalar, Operand::Constant(_))
                    if draft.opcode.unit() == Unit::Salu
                        && let Some(bits) = operand.constant().and_then(|bits| literal(bits, slot.ty))
                        && *taken_literal.get_or_insert(bits) == bits =>
                {
                    continue;
                }
                _ => self.in_file(File::Scalar, operand, size).into(),
            };
        }
    }

    /// An undefined part of an address looks like one that is left out, and has no size of its own.
    fn complete_address(&mut self, draft: &mut Draft) {
        let slots = draft.opcode.sources();
        let (index, file, count) = match draft.opcode.format() {
            Format::Global => {
                let Some(base) = slots.iter().position(|slot| slot.is_optional) else { return };
                let has_base = draft.sources.get(base).is_some_and(|&base| base != Operand::None);
                if has_base || draft.sources[0].regs().is_none_or(|address| address.len() == 2) {
                    draft.sizes[0] = if has_base { 1 } else { 2 };
                    return;
                }
                (base, File::Scalar, 2)
            }
            Format::Mubuf | Format::Mtbuf => {
                let Some(index) = slots.iter().position(|slot| slot.is_optional) else { return };
                let [offset, record, long] =
                    [Field::OFFEN, Field::IDXEN, Field::ADDR64].map(|it| draft.modifiers.get(it));
                (index, File::Vector, offset + record + 2 * long)
            }
            _ => return,
        };
        if count != 0 && draft.sources.get(index).is_some_and(|source| source.regs().is_none()) {
            draft.sources[index] = self.in_file(file, draft.sources[index], count).into();
        }
    }

    /// Begins a waterfall loop if a descriptor or a scalar offset is divergent.
    fn legalize_memory(&mut self, draft: &mut Draft) -> Option<super::waterfall::Waterfall> {
        self.complete_address(draft);
        let is_divergent = |index: &usize| {
            matches!(draft.slot(*index).class, Class::Sgpr | Class::ScalarInline | Class::Scalar)
                && self.program.is_vector(draft.sources[*index])
        };
        let divergent: SmallVec<[usize; 2]> = (0..draft.sources.len()).filter(is_divergent).collect();
        let waterfall = (!divergent.is_empty()).then(|| self.begin_waterfall(&mut draft.sources, &divergent));
        self.legalize_by_class(draft);
        waterfall
    }

    fn legalize_vector_alu(&mut self, draft: &mut Draft) {
        let is_vector = |this: &Self, draft: &Draft, index: usize| this.program.is_vector(draft.sources[index]);
        if draft.sources.len() >= 2 && is_vector(self, draft, 0) && !is_vector(self, draft, 1) {
            draft.swap(self);
        }
        self.use_literal_form_of_mad(draft);
        self.legalize_by_class(draft);
        let opcode = draft.opcode;
        if opcode == Opcode::V_WRITELANE_B32 && draft.sources[..2].iter().all(|source| source.regs().is_some()) {
            // Its lane select is free of the constant bus in M0 alone.
            self.set_m0(draft.sources[1]);
            draft.sources[1] = Regs::M0.into();
        }
        let (is_sdwa, is_dpp) = (draft.modifiers.is_sdwa(opcode), draft.modifiers.is_dpp(opcode));
        let takes_only_vgprs = is_dpp || (is_sdwa && !self.processor.has(Features::SDWA_SCALAR));
        draft.needs_vcc = takes_only_vgprs || (is_sdwa && opcode.format() != Format::Vopc);
        let is_on_bus = |draft: &Draft, index: usize| match draft.sources[index] {
            operand @ Operand::Constant(_) => self.is_literal(operand, draft.slot(index)),
            _ => !is_vector(self, draft, index),
        };
        let (mut bus, mut wanting) = (None, SmallVec::<[usize; 3]>::new());
        for index in 0..draft.sources.len() {
            match draft.slot(index).class {
                _ if draft.slot(index).is_tied => {}
                Class::Any if is_on_bus(draft, index) || (takes_only_vgprs && !is_vector(self, draft, index)) => {
                    wanting.push(index)
                }
                Class::Mask | Class::Vcc | Class::Literal | Class::M0 => bus = Some(Operand::None),
                _ => {}
            }
        }
        if wanting.is_empty() {
            return;
        }
        let mut bus_size = 0;
        if bus.is_none()
            && !takes_only_vgprs
            && let Some(&index) = wanting.iter().max_by_key(|&&index| self.claim_on_bus(draft, index, wanting.len()))
        {
            (bus, bus_size) = (Some(draft.sources[index]), draft.sizes[index]);
        }
        for &index in &wanting {
            // One constant at two widths would be in two SGPRs.
            if Some(draft.sources[index]) != bus || draft.sizes[index] != bus_size {
                draft.sources[index] = self.in_file(File::Vector, draft.sources[index], draft.sizes[index]).into();
            }
        }
        if draft.sources.len() >= 2 && is_vector(self, draft, 0) && !is_vector(self, draft, 1) {
            draft.swap(self);
        }
        if let Some(constant @ Operand::Constant(_)) = bus {
            self.place_literal(draft, constant);
        }
    }

    /// The source that would cost most to move to a VGPR keeps the constant bus.
    fn claim_on_bus(&self, draft: &Draft, index: usize, rivals: usize) -> (bool, u32, std::cmp::Reverse<usize>) {
        let (operand, size) = (draft.sources[index], draft.sizes[index]);
        let is_new = rivals == 1 || !self.has_vector_copy(operand, size);
        let needs_move_anyway = operand.constant().is_some() && draft.opcode.format() >= Format::Vop3;
        (is_new && !needs_move_anyway, size, std::cmp::Reverse(index))
    }

    /// Only the first source of a 32-bit encoding can be a literal. Otherwise it goes to an SGPR.
    fn place_literal(&mut self, draft: &mut Draft, constant: Operand) {
        let has_mask = draft.opcode.results().iter().any(|slot| slot.class == Class::Mask);
        let fits = constant.constant().is_some_and(|bits| literal(bits, draft.slot(0).ty).is_some());
        if draft.sources[0] == constant && fits && self.may_be_short(draft) {
            draft.needs_vcc |= has_mask;
            return;
        }
        for index in 0..draft.sources.len() {
            if draft.sources[index] == constant
                && !draft.slot(index).is_tied
                && self.is_literal(constant, draft.slot(index))
            {
                draft.sources[index] = self.in_file(File::Scalar, constant, draft.sizes[index]).into();
            }
        }
    }

    /// `v_madak` has a literal addend, and `v_madmk` a literal factor.
    fn use_literal_form_of_mad(&mut self, draft: &mut Draft) {
        let [with_addend, with_factor] = match draft.opcode {
            _ if draft.modifiers != Modifiers::NONE => return,
            Opcode::V_MAD_F32 => [Opcode::V_MADAK_F32, Opcode::V_MADMK_F32],
            Opcode::V_MAD_F16 => [Opcode::V_MADAK_F16, Opcode::V_MADMK_F16],
            _ => return,
        };
        let [is_literal, _, is_literal_addend] = [0, 1, 2].map(|it| self.is_literal(draft.sources[it], draft.slot(it)));
        let [is_vector, is_vector_factor, is_vector_addend] =
            [0, 1, 2].map(|it| self.program.is_vector(draft.sources[it]));
        if is_vector_factor && is_literal_addend && (is_vector || draft.sources[0].constant().is_some()) {
            draft.set_opcode(with_addend);
        } else if is_vector_factor && is_literal && is_vector_addend {
            draft.set_opcode(with_factor);
            draft.sources.swap(0, 1);
        }
    }

    pub(super) fn set_m0(&mut self, operand: Operand) {
        let operand = operand.part(0, 1);
        self.m0.has_other_use |= operand != NO_LDS_LIMIT;
        if self.m0.holds != operand {
            let source =
                if self.program.is_vector(operand) { self.in_file(File::Scalar, operand, 1).into() } else { operand };
            if source != Operand::None {
                self.emit(Opcode::S_MOV_B32, &[Regs::M0], &[source]);
            }
            self.m0.holds = operand;
        }
    }

    /// Where M0 only ever holds the LDS limit, the function sets it at its start.
    pub(super) fn set_lds_limit_once(&mut self) {
        if self.m0.has_other_use || !self.processor.has(Features::LDS_LIMIT_IN_M0) {
            return;
        }
        let mut setter = None;
        for inst in self.program.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            if inst.defs().next() == Some(Regs::M0) {
                setter = Some(std::mem::replace(inst, Inst::pseudo(Kind::Nop, &[], &[])));
            }
        }
        self.entry.code.extend(setter);
    }
}
