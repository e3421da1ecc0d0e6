//! The names that assembly gives to registers and to the values of fields, for the printer and the assembler.

use crate::Register;

/// A pair's halves end in `_lo` and `_hi`.
pub(crate) const REGISTERS: [(&str, Register); 12] = [
    ("vcc", Register::VCC),
    ("exec", Register::EXEC),
    ("m0", Register::M0),
    ("flat_scratch", Register::FLAT_SCRATCH),
    ("xnack_mask", Register::XNACK_MASK),
    ("src_shared_base", Register::SHARED_BASE),
    ("src_shared_limit", Register::SHARED_LIMIT),
    ("src_private_base", Register::PRIVATE_BASE),
    ("src_private_limit", Register::PRIVATE_LIMIT),
    ("src_vccz", Register::VCCZ),
    ("src_execz", Register::EXECZ),
    ("src_scc", Register::SCC),
];

// In these lists, a name's place is its value, and `-` holds a place.
pub(crate) const SELECTORS: &str = "BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD";
pub(crate) const UNUSED: &str = "UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE";
pub(crate) const OUTPUT_MODIFIERS: &str = "- mul:2 mul:4 div:2";
pub(crate) const PARAMETERS: &str = "p10 p20 p0";
pub(crate) const CHANNELS: &str = "x y z w";
pub(crate) const INDEX_MODES: &str = "SRC0 SRC1 SRC2 DST";
pub(crate) const HARDWARE_REGISTERS: &str = "- MODE STATUS TRAPSTS HW_ID GPR_ALLOC LDS_ALLOC IB_STS";
pub(crate) const MESSAGES: &str = "- INTERRUPT GS GS_DONE";
pub(crate) const GEOMETRY_OPERATIONS: &str = "NOP CUT EMIT EMIT_CUT";
pub(crate) const DATA_FORMATS: &str = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 \
                                       16_16_16_16 32_32_32 32_32_32_32 RESERVED_15";
pub(crate) const NUMBER_FORMATS: &str = "UNORM SNORM USCALED SSCALED UINT SINT - FLOAT";

/// A stem, its first value, and how many numbered ones there are; none for a name that stands alone.
pub(crate) const EXPORT_TARGETS: [(&str, u32, u32); 5] =
    [("mrtz", 8, 0), ("mrt", 0, 8), ("null", 9, 0), ("pos", 12, 4), ("param", 32, 32)];

/// The shifts and rotations of a row, by the value that their amount is added to.
pub(crate) const ROW_CONTROLS: [(&str, u32); 3] = [("row_shl", 0x100), ("row_shr", 0x110), ("row_ror", 0x120)];
pub(crate) const FIXED_CONTROLS: [(&str, u32); 8] = [
    ("wave_shl:1", 0x130),
    ("wave_rol:1", 0x134),
    ("wave_shr:1", 0x138),
    ("wave_ror:1", 0x13c),
    ("row_mirror", 0x140),
    ("row_half_mirror", 0x141),
    ("row_bcast:15", 0x142),
    ("row_bcast:31", 0x143),
];

pub(crate) fn name_of(names: &'static str, value: u32) -> Option<&'static str> {
    names.split(' ').nth(value as usize).filter(|name| *name != "-")
}

pub(crate) fn value_of(names: &str, name: &str) -> Option<u32> {
    names.split(' ').position(|known| known == name && name != "-").map(|index| index as u32)
}
