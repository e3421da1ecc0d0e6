//! Pseudo-opcodes, and what their rows in `opcodes/` say of them.
//!
//! A pseudo-opcode has its gfx9 mnemonic, without `_e32` or `_e64`. Returning flat, buffer and image atomics end in
//! `_rtn`, and loads into LDS in `_lds`.

use crate::{Features, Generation, Processor};
use ranchero_ir::meaning::Formula;
use ranchero_ir::{Effect, Op, Type};
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    /// SMRD before gfx8.
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vintrp,
    Ds,
    Mubuf,
    Mtbuf,
    Mimg,
    Flat,
    Global,
    Scratch,
    Exp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Salu,
    /// Branches, waits, barriers and messages.
    Control,
    Smem,
    Valu,
    Lds,
    /// Buffers, images, and flat, global and scratch accesses.
    Vmem,
    Export,
}

/// An opcode's shortest format and its number there, on one generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Encoding {
    pub format: Format,
    pub number: u16,
}

/// What may stand in an operand's place, in the opcode's most general encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Vgpr,
    Sgpr,
    /// An SGPR or any constant.
    Scalar,
    /// An SGPR or an inline constant.
    ScalarInline,
    /// A VGPR, an SGPR or a constant, within the limits of the constant bus.
    Any,
    /// A lane mask in an SGPR pair. The 32-bit encodings, SDWA and DPP need it in VCC.
    Mask,
    /// A constant that always takes the literal's place.
    Literal,
    Label,
    /// These three are fixed, and the assembly does not show them.
    Scc,
    Vcc,
    M0,
}

/// The place of a result or a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub class: Class,
    /// Decides inline constants and modifiers. `i1` for masks and SCC, and `void` where the size varies.
    pub ty: Type,
    /// Zero where the size depends on the instruction.
    pub dwords: u8,
    /// A source in the register of a result: the first tied source in the first result's, and so on.
    pub is_tied: bool,
    pub is_optional: bool,
}

impl Slot {
    /// Has no field in the encoding and no text in the assembly.
    pub fn is_implicit(self) -> bool {
        self.is_tied || matches!(self.class, Class::Scc | Class::Vcc | Class::M0)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u64 {
        const LOAD = 1;
        const STORE = 1 << 1;
        const ATOMIC = 1 << 2;
        const SIDE_EFFECTS = 1 << 3;
        const CONVERGENT = 1 << 4;
        /// Its result depends on more than its operands, such as its address.
        const PINNED = 1 << 5;
        /// Never goes on to the next instruction.
        const JUMPS = 1 << 6;
        const BRANCHES = 1 << 7;
        const CALLS = 1 << 8;
        /// A scalar instruction that reads EXEC. [`Opcode::reads_exec`] covers all of them.
        const READS_EXEC = 1 << 9;
        const WRITES_EXEC = 1 << 10;
        const IGNORES_EXEC = 1 << 11;
        const WRITES_M0 = 1 << 12;
        /// Has [`Field::IMMEDIATE`](crate::Field::IMMEDIATE).
        const IMMEDIATE = 1 << 13;
        /// Has no 64-bit, SDWA or DPP form beside its own, and no suffix.
        const ONE_ENCODING = 1 << 14;
        /// Takes `neg` and `abs` on sources that are not floats.
        const FLOAT_MODIFIERS = 1 << 15;
        /// Its integer result saturates with `clamp`.
        const CLAMPS = 1 << 16;
        /// On gfx9 it takes `op_sel`, and keeps the other half of a 16-bit result's register.
        const OP_SEL = 1 << 17;
        /// On gfx9 it keeps the upper half of its result's register, which other 16-bit instructions clear.
        const KEEPS_HALF = 1 << 18;
        const PACKED = 1 << 19;
        const MIXED = 1 << 20;
        /// The result may not share a register with a source.
        const EARLY_CLOBBER = 1 << 21;
        const INTERPOLATES = 1 << 22;
        const SIGNED = 1 << 23;
        /// Writes or stores only that half of its register.
        const LOW_HALF = 1 << 24;
        const HIGH_HALF = 1 << 25;
        const TWO_ADDRESSES = 1 << 26;
        const STRIDE_64 = 1 << 27;
        /// Always has the `gds` bit.
        const GLOBAL_SHARE = 1 << 28;
        const TO_LDS = 1 << 29;
        const FORMATTED = 1 << 30;
        const D16 = 1 << 31;
        const GATHERS = 1 << 32;
        /// Reads the other lanes of its quad, so it needs whole-quad mode.
        const DERIVATIVES = 1 << 33;
    }
}

#[derive(Clone, Copy)]
enum Rate {
    Full,
    Half,
    Quarter,
    /// That of `v_fma_f32`.
    Fused,
    Double,
}

/// A start and a length.
#[derive(Clone, Copy)]
struct Span(u16, u16);

impl Span {
    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        usize::from(self.0)..usize::from(self.0) + usize::from(self.1)
    }
}

struct Row {
    name: Span,
    mnemonics: [Span; 4],
    format: Format,
    encodings: [Option<Encoding>; 4],
    results: Span,
    sources: Span,
    properties: Properties,
    needs: Features,
    rate: Rate,
    bytes: u8,
    swapped: Option<Opcode>,
    no_return: Option<Opcode>,
    /// Without and with `clamp`.
    formulas: [Span; 2],
}

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

impl Opcode {
    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..Opcode::COUNT as u16).map(Opcode)
    }

    pub fn from_name(name: &str) -> Option<Opcode> {
        BY_NAME.binary_search_by_key(&name, |&index| Opcode(index).name()).ok().map(|found| Opcode(BY_NAME[found]))
    }

    /// The processor's opcodes with this format and number. There are two where a bit tells them apart.
    pub fn with_encoding(encoding: Encoding, processor: &Processor) -> impl Iterator<Item = Opcode> {
        let generation = processor.generation as usize;
        let encoding_of = move |index: u16| Opcode(index).row().encodings[generation];
        let sorted = BY_NUMBER[generation];
        let first = sorted.partition_point(|&index| encoding_of(index) < Some(encoding));
        let equal = sorted[first..].iter().take_while(move |&&index| encoding_of(index) == Some(encoding));
        equal.map(|&index| Opcode(index)).filter(|opcode| opcode.exists_on(processor))
    }

    #[inline]
    pub const fn op(self) -> Op {
        Op::machine(self.0)
    }

    #[inline]
    pub fn from_op(op: Op) -> Option<Opcode> {
        op.machine_opcode().map(Opcode)
    }

    pub fn name(self) -> &'static str {
        &TEXT[self.row().name.range()]
    }

    #[inline]
    pub fn mnemonic(self, generation: Generation) -> &'static str {
        &TEXT[self.row().mnemonics[generation as usize].range()]
    }

    /// The shortest format that it has on any generation.
    #[inline]
    pub fn format(self) -> Format {
        self.row().format
    }

    #[inline]
    pub fn encoding(self, processor: &Processor) -> Option<Encoding> {
        self.row().encodings[processor.generation as usize].filter(|_| processor.has(self.row().needs))
    }

    #[inline]
    pub fn exists_on(self, processor: &Processor) -> bool {
        self.encoding(processor).is_some()
    }

    #[inline]
    pub fn unit(self) -> Unit {
        match self.format() {
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc => Unit::Salu,
            Format::Sopp => Unit::Control,
            Format::Smem => Unit::Smem,
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p | Format::Vintrp => Unit::Valu,
            Format::Ds => Unit::Lds,
            Format::Mubuf | Format::Mtbuf | Format::Mimg | Format::Flat | Format::Global | Format::Scratch => {
                Unit::Vmem
            }
            Format::Exp => Unit::Export,
        }
    }

    /// In assembly order, with SCC last.
    #[inline]
    pub fn results(self) -> &'static [Slot] {
        &SLOTS[self.row().results.range()]
    }

    /// In assembly order, with a fixed SCC, VCC or M0 last. An instruction that keeps part of its first result (with
    /// DPP, a preserving SDWA or TFE) may have one more source after these: the old value, tied to that result.
    #[inline]
    pub fn sources(self) -> &'static [Slot] {
        &SLOTS[self.row().sources.range()]
    }

    #[inline]
    pub fn properties(self) -> Properties {
        self.row().properties
    }

    /// Whether it has any of these.
    #[inline]
    pub fn has(self, properties: Properties) -> bool {
        self.properties().intersects(properties)
    }

    #[inline]
    pub fn reads_exec(self) -> bool {
        match self.unit() {
            Unit::Salu | Unit::Control | Unit::Smem => self.has(Properties::READS_EXEC),
            _ => !self.has(Properties::IGNORES_EXEC),
        }
    }

    /// Whether it checks its LDS address against M0, which is not among its sources then.
    #[inline]
    pub fn reads_lds_limit(self, processor: &Processor) -> bool {
        self.format() == Format::Ds && self.access_bytes() != 0 && processor.has(Features::LDS_LIMIT_IN_M0)
    }

    #[inline]
    pub fn effect(self) -> Effect {
        use Properties as P;
        if self.has(P::JUMPS | P::BRANCHES) {
            Effect::Terminator
        } else if self.has(P::STORE | P::ATOMIC | P::SIDE_EFFECTS | P::CALLS | P::WRITES_EXEC | P::TO_LDS) {
            Effect::Writes
        } else if self.has(P::LOAD) {
            Effect::Reads
        } else if self.has(P::CONVERGENT | P::DERIVATIVES) {
            Effect::Convergent
        } else if self.has(P::PINNED) {
            Effect::Pinned
        } else {
            Effect::Pure
        }
    }

    /// The bytes that a lane moves for each address; for formatted accesses, four a channel.
    #[inline]
    pub fn access_bytes(self) -> u32 {
        self.row().bytes.into()
    }

    /// The opcode that does the same with its first two sources exchanged: itself, if it commutes.
    #[inline]
    pub fn swapped(self, processor: &Processor) -> Option<Opcode> {
        self.row().swapped.filter(|swapped| swapped.exists_on(processor))
    }

    #[inline]
    pub fn commutes(self) -> bool {
        self.row().swapped == Some(self)
    }

    /// Of a returning atomic, the form with the same sources and no result.
    #[inline]
    pub fn no_return(self) -> Option<Opcode> {
        self.row().no_return
    }

    /// The cycles that a wave needs to issue it.
    #[inline]
    pub fn issue_cycles(self, processor: &Processor) -> u32 {
        match self.row().rate {
            Rate::Full => 4,
            Rate::Half => 8,
            Rate::Fused if processor.has(Features::FAST_FMAF) => 4,
            Rate::Quarter | Rate::Fused => 16,
            Rate::Double if processor.has(Features::HALF_RATE_64_OPS) => 8,
            Rate::Double if processor.has(Features::FAST_FMAF) && processor.generation < Generation::Gfx9 => 16,
            Rate::Double => 32,
        }
    }

    /// Its meaning, on sources that have their modifiers applied. There are seven inputs: `a` to `d` are the sources,
    /// then come `imm`, `exec` and `lane`. A packed instruction's formula is that of each half. An atomic's gives the new
    /// value in memory from the old one and the data. An instruction that writes EXEC gives it the last result.
    pub fn formula(self, is_clamped: bool) -> Option<Formula> {
        let source = |index: usize| match self.sources().get(index) {
            _ if self.has(Properties::ATOMIC) => self.atomic_type(),
            Some(slot) => slot.ty.element(),
            None => Type::I32,
        };
        let [a, b, c, d] = [0, 1, 2, 3].map(source);
        let inputs =
            [("a", a), ("b", b), ("c", c), ("d", d), ("imm", Type::I32), ("exec", Type::I64), ("lane", Type::I32)];
        let formula = Formula::parse(self.formula_text(is_clamped)?, &inputs);
        Some(formula.unwrap_or_else(|cause| panic!("the formula of {self:?} is malformed: {cause}")))
    }

    fn atomic_type(self) -> Type {
        let is_float = self
            .formula_text(false)
            .is_some_and(|text| ["(fadd", "(minnum", "(maxnum"].iter().any(|op| text.starts_with(op)));
        match (is_float, self.access_bytes()) {
            (true, 4) => Type::F32,
            (true, _) => Type::F64,
            (false, bytes) => Type::int(8 * bytes),
        }
    }

    /// The text of its meaning before any modifiers, or with `clamp` where that saturates an integer.
    pub fn formula_text(self, is_clamped: bool) -> Option<&'static str> {
        let [plain, clamped] = self.row().formulas.map(|span| &TEXT[span.range()]);
        Some(if is_clamped && !clamped.is_empty() { clamped } else { plain }).filter(|text| !text.is_empty())
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
