//! One row an opcode. The names are llc's where it has one, and otherwise the manuals'.

use super::{Opcode, OpcodeFlags, Row, Slots, Unit};
use crate::Features;
use ranchero_ir::AtomicOp;

/// A row reads `NAME sources [number before Evergreen, number since] SLOTS (FLAGS) needs FEATURE, meaning;`.
macro_rules! opcodes {
    ($($unit:ident { $(
        $(#[$doc:meta])* $name:ident $sources:literal $numbers:tt $slots:ident ($($flag:ident)*)
        $(needs $feature:ident)? $(, $formula:literal)? $(: $atomic:ident)?;
    )* })*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($($name,)*)* }

        impl Opcode {
            $($($(#[$doc])* pub const $name: Opcode = Opcode(Index::$name as u16);)*)*

            pub fn from_name(name: &str) -> Option<Opcode> {
                match name {
                    $($(stringify!($name) => Some(Opcode::$name),)*)*
                    _ => None,
                }
            }
        }

        pub(super) static ROWS: [Row; [$($(Index::$name,)*)*].len()] = [$($(Row {
            name: stringify!($name),
            unit: Unit::$unit,
            source_count: $sources,
            numbers: $numbers,
            slots: $slots,
            needs: Features::empty()$(.union(Features::$feature))?,
            flags: OpcodeFlags::empty()$(.union($flag))*,
            atomic: opcodes!(@atomic $($atomic)?),
            formula: concat!($($formula)?),
        },)*)*];
    };
    (@atomic $atomic:ident) => { Some(AtomicOp::$atomic) };
    (@atomic) => { None };
}

const C: OpcodeFlags = OpcodeFlags::COMMUTES;
const FROM_FLOAT: OpcodeFlags = OpcodeFlags::FLOAT_SOURCES;
const TO_FLOAT: OpcodeFlags = OpcodeFlags::FLOAT_RESULT;
const FLOAT: OpcodeFlags = FROM_FLOAT.union(TO_FLOAT);
const DOUBLE: OpcodeFlags = FROM_FLOAT.union(OpcodeFlags::DOUBLE);
const PREDICATE: OpcodeFlags = OpcodeFlags::SETS_PREDICATE;
const KILLS: OpcodeFlags = OpcodeFlags::KILLS;
const ADDRESS: OpcodeFlags = OpcodeFlags::SETS_ADDRESS;
const RETURNS: OpcodeFlags = OpcodeFlags::RETURNS;
const REDUCES: OpcodeFlags = OpcodeFlags::REDUCES;

// The slots on R600, R700, Evergreen and Cayman. `NEW` means since Evergreen.
const ANY: [Slots; 4] = [Slots::Any, Slots::Any, Slots::Any, Slots::Vector];
const VECTOR: [Slots; 4] = [Slots::Vector; 4];
const SHIFT: [Slots; 4] = [Slots::Trans, Slots::Any, Slots::Any, Slots::Vector];
const TRANS: [Slots; 4] = [Slots::Trans, Slots::Trans, Slots::Trans, Slots::Three];
const MULTIPLY: [Slots; 4] = [Slots::Trans, Slots::Trans, Slots::Trans, Slots::Four];
const CONVERT: [Slots; 4] = [Slots::Trans, Slots::Trans, Slots::Trans, Slots::Vector];
const TO_INT: [Slots; 4] = [Slots::Trans, Slots::Trans, Slots::Any, Slots::Vector];
const VLIW5_TRANS: [Slots; 4] = [Slots::Trans, Slots::Trans, Slots::Trans, Slots::None];
const FOUR: [Slots; 4] = [Slots::Four; 4];
const PAIR: [Slots; 4] = [Slots::Pair; 4];
const X: [Slots; 4] = [Slots::X; 4];
const NEW_ANY: [Slots; 4] = [Slots::None, Slots::None, Slots::Any, Slots::Vector];
const NEW_VECTOR: [Slots; 4] = [Slots::None, Slots::None, Slots::Vector, Slots::Vector];
const NEW_X: [Slots; 4] = [Slots::None, Slots::None, Slots::X, Slots::X];

// The families that have an instruction from outside ALU groups.
const ALL: [Slots; 4] = ANY;
const NEW: [Slots; 4] = NEW_ANY;
const OLD: [Slots; 4] = [Slots::Any, Slots::Any, Slots::None, Slots::None];
const SINCE_R700: [Slots; 4] = [Slots::None, Slots::Any, Slots::Any, Slots::Any];
const EVERGREEN: [Slots; 4] = [Slots::None, Slots::None, Slots::Any, Slots::None];
const CAYMAN: [Slots; 4] = [Slots::None, Slots::None, Slots::None, Slots::Any];

/// The formulas that [`Features::RADIANS`] replaces. Beyond π the manual defines no result, for which a NaN stands.
pub(super) const IN_RADIANS: [(Opcode, &str); 2] = [
    (Opcode::SIN, "(select (folt 3.1415927 (fabs a)) 0x7fc00000 (native_sin (fmul a 0.15915494)))"),
    (Opcode::COS, "(select (folt 3.1415927 (fabs a)) 0x7fc00000 (native_cos (fmul a 0.15915494)))"),
];

opcodes! {
    Alu {
        NOP 0 [0x1a, 0x1a] ANY ();
        MOV 1 [0x19, 0x19] ANY (FLOAT), "a";
        MOVA_INT 1 [0x18, 0xcc] X (ADDRESS);
        MOVA_GPR_INT 1 [0x60, 0] TRANS (ADDRESS) needs INDEXING_BUG;
        GROUP_BARRIER 0 [0, 0x54] NEW_ANY ();

        ADD 2 [0x00, 0x00] ANY (FLOAT C), "(fadd a b)";
        /// Zero times anything is zero.
        MUL 2 [0x01, 0x01] ANY (FLOAT C), "(amdgcn.fmul.legacy a b)";
        MUL_IEEE 2 [0x02, 0x02] ANY (FLOAT C), "(fmul a b)";
        MULADD 3 [0x10, 0x14] ANY (FLOAT C), "(fadd (amdgcn.fmul.legacy a b) c)";
        MULADD_IEEE 3 [0x14, 0x18] ANY (FLOAT C), "(fadd (fmul a b) c)";
        FMA 3 [0, 0x07] NEW_VECTOR (FLOAT C) needs FMA, "(fma a b c)";
        /// The second source if either is a NaN.
        MAX 2 [0x03, 0x03] ANY (FLOAT), "(select (fole b a) a b)";
        MIN 2 [0x04, 0x04] ANY (FLOAT), "(select (folt a b) a b)";
        /// The other source if one is a NaN.
        MAX_DX10 2 [0x05, 0x05] ANY (FLOAT C), "(maxnum (canonicalize a) (canonicalize b))";
        MIN_DX10 2 [0x06, 0x06] ANY (FLOAT C), "(minnum (canonicalize a) (canonicalize b))";
        FRACT 1 [0x10, 0x10] ANY (FLOAT), "(fract a)";
        TRUNC 1 [0x11, 0x11] ANY (FLOAT), "(ftrunc a)";
        CEIL 1 [0x12, 0x12] ANY (FLOAT), "(ceil a)";
        RNDNE 1 [0x13, 0x13] ANY (FLOAT), "(rint a)";
        FLOOR 1 [0x14, 0x14] ANY (FLOAT), "(floor a)";
        /// Every slot gives the sum of the slots' products.
        DOT4 2 [0x50, 0xbe] FOUR (FLOAT C REDUCES);
        DOT4_IEEE 2 [0x51, 0xbf] FOUR (FLOAT C REDUCES);
        /// Reads `zzxy` and `yxzz` of a direction, and gives t, s, twice the major axis, and the face.
        CUBE 2 [0x52, 0xc0] FOUR (FLOAT REDUCES);

        EXP_IEEE 1 [0x61, 0x81] TRANS (FLOAT), "(native_exp2 a)";
        LOG_IEEE 1 [0x63, 0x83] TRANS (FLOAT), "(native_log2 a)";
        RECIP_IEEE 1 [0x66, 0x86] TRANS (FLOAT), "(native_rcp a)";
        RECIPSQRT_CLAMPED 1 [0x67, 0x87] TRANS (FLOAT), "(amdgcn.rsq.clamp a)";
        RECIPSQRT_IEEE 1 [0x69, 0x89] TRANS (FLOAT), "(native_rsq a)";
        SQRT_IEEE 1 [0x6a, 0x8a] TRANS (FLOAT), "(native_sqrt a)";
        /// Of at most 256 turns. See [`Features::RADIANS`].
        SIN 1 [0x6e, 0x8d] TRANS (FLOAT), "(select (folt 256.0 (fabs a)) 0.0 (native_sin a))";
        COS 1 [0x6f, 0x8e] TRANS (FLOAT), "(select (folt 256.0 (fabs a)) 1.0 (native_cos a))";

        SETE 2 [0x08, 0x08] ANY (FLOAT C), "(uitofp.f32 (foeq a b))";
        SETGT 2 [0x09, 0x09] ANY (FLOAT), "(uitofp.f32 (folt b a))";
        SETGE 2 [0x0a, 0x0a] ANY (FLOAT), "(uitofp.f32 (fole b a))";
        SETNE 2 [0x0b, 0x0b] ANY (FLOAT C), "(uitofp.f32 (fune a b))";
        SETE_DX10 2 [0x0c, 0x0c] ANY (FROM_FLOAT C), "(sext.i32 (foeq a b))";
        SETGT_DX10 2 [0x0d, 0x0d] ANY (FROM_FLOAT), "(sext.i32 (folt b a))";
        SETGE_DX10 2 [0x0e, 0x0e] ANY (FROM_FLOAT), "(sext.i32 (fole b a))";
        SETNE_DX10 2 [0x0f, 0x0f] ANY (FROM_FLOAT C), "(sext.i32 (fune a b))";
        SETE_INT 2 [0x3a, 0x3a] ANY (C), "(sext.i32 (eq a b))";
        SETGT_INT 2 [0x3b, 0x3b] ANY (), "(sext.i32 (slt b a))";
        SETGE_INT 2 [0x3c, 0x3c] ANY (), "(sext.i32 (sle b a))";
        SETNE_INT 2 [0x3d, 0x3d] ANY (C), "(sext.i32 (ne a b))";
        SETGT_UINT 2 [0x3e, 0x3e] ANY (), "(sext.i32 (ult b a))";
        SETGE_UINT 2 [0x3f, 0x3f] ANY (), "(sext.i32 (ule b a))";
        CNDE 3 [0x18, 0x19] ANY (FLOAT), "(select (foeq a 0.0) b c)";
        CNDGT 3 [0x19, 0x1a] ANY (FLOAT), "(select (folt 0.0 a) b c)";
        CNDGE 3 [0x1a, 0x1b] ANY (FLOAT), "(select (fole 0.0 a) b c)";
        CNDE_INT 3 [0x1c, 0x1c] ANY (), "(select (eq a 0) b c)";
        CNDGT_INT 3 [0x1d, 0x1d] ANY (), "(select (slt 0 a) b c)";
        CNDGE_INT 3 [0x1e, 0x1e] ANY (), "(select (sle 0 a) b c)";
        PRED_SETE 2 [0x20, 0x20] ANY (PREDICATE FROM_FLOAT C), "(foeq a b)";
        PRED_SETGT 2 [0x21, 0x21] ANY (PREDICATE FROM_FLOAT), "(folt b a)";
        PRED_SETGE 2 [0x22, 0x22] ANY (PREDICATE FROM_FLOAT), "(fole b a)";
        PRED_SETNE 2 [0x23, 0x23] ANY (PREDICATE FROM_FLOAT C), "(fune a b)";
        PRED_SETE_INT 2 [0x42, 0x42] ANY (PREDICATE C), "(eq a b)";
        PRED_SETGT_INT 2 [0x43, 0x43] ANY (PREDICATE), "(slt b a)";
        PRED_SETGE_INT 2 [0x44, 0x44] ANY (PREDICATE), "(sle b a)";
        PRED_SETNE_INT 2 [0x45, 0x45] ANY (PREDICATE C), "(ne a b)";
        PRED_SETGT_UINT 2 [0x1e, 0x1e] ANY (PREDICATE), "(ult b a)";
        PRED_SETGE_UINT 2 [0x1f, 0x1f] ANY (PREDICATE), "(ule b a)";
        /// It must be in the last group of its clause.
        KILLGT 2 [0x2d, 0x2d] ANY (KILLS FROM_FLOAT), "(folt b a)";

        AND_INT 2 [0x30, 0x30] ANY (C), "(and a b)";
        OR_INT 2 [0x31, 0x31] ANY (C), "(or a b)";
        XOR_INT 2 [0x32, 0x32] ANY (C), "(xor a b)";
        NOT_INT 1 [0x33, 0x33] ANY (), "(xor a -1)";
        ADD_INT 2 [0x34, 0x34] ANY (C), "(add a b)";
        SUB_INT 2 [0x35, 0x35] ANY (), "(sub a b)";
        ADDC_UINT 2 [0, 0x52] NEW_ANY (C), "(zext.i32 (ult (add a b) a))";
        SUBB_UINT 2 [0, 0x53] NEW_ANY (), "(zext.i32 (ult a b))";
        MAX_INT 2 [0x36, 0x36] ANY (C), "(smax a b)";
        MIN_INT 2 [0x37, 0x37] ANY (C), "(smin a b)";
        MAX_UINT 2 [0x38, 0x38] ANY (C), "(umax a b)";
        MIN_UINT 2 [0x39, 0x39] ANY (C), "(umin a b)";
        ASHR 2 [0x70, 0x15] SHIFT (), "(ashr a (and b 31))";
        LSHR 2 [0x71, 0x16] SHIFT (), "(lshr a (and b 31))";
        LSHL 2 [0x72, 0x17] SHIFT (), "(shl a (and b 31))";
        MULLO_INT 2 [0x73, 0x8f] MULTIPLY (C), "(mul a b)";
        MULHI_INT 2 [0x74, 0x90] MULTIPLY (C), "(smulhi a b)";
        MULLO_UINT 2 [0x75, 0x91] MULTIPLY (C), "(mul a b)";
        /// The manuals' `MULHI_UINT`.
        MULHI 2 [0x76, 0x92] MULTIPLY (C), "(umulhi a b)";
        /// About 2^32 over its source.
        RECIP_UINT 1 [0x78, 0x94] VLIW5_TRANS (), "(select (ule a 1) -1 (add (udiv (sub 0 a) (umax a 1)) 1))";
        MUL_UINT24 2 [0, 0xb5] NEW_VECTOR (C), "(umul24 a b)";
        MULHI_UINT24 2 [0, 0xb2] NEW_VECTOR (C), "(umulhi (and a 0xffffff) (and b 0xffffff))";
        MULADD_UINT24 3 [0, 0x10] NEW_VECTOR (C), "(add (umul24 a b) c)";
        MUL_INT24 2 [0, 0x5b] VECTOR (C) needs INT24, "(smul24 a b)";
        MULHI_INT24 2 [0, 0x5c] VECTOR (C) needs INT24, "(smulhi (sbfe a 0 24) (sbfe b 0 24))";
        MULADD_INT24 3 [0, 0x08] VECTOR (C) needs INT24, "(add (smul24 a b) c)";

        BFE_UINT 3 [0, 0x04] NEW_VECTOR (), "(ubfe a b c)";
        BFE_INT 3 [0, 0x05] NEW_VECTOR (), "(sbfe a b c)";
        BFI_INT 3 [0, 0x06] NEW_VECTOR (), "(xor (and a (xor b c)) c)";
        BFM_INT 2 [0, 0xa0] NEW_VECTOR (), "(shl (sub (shl 1 (and a 31)) 1) (and b 31))";
        BIT_ALIGN_INT 3 [0, 0x0c] NEW_VECTOR (), "(fshr a b c)";
        BYTE_ALIGN_INT 3 [0, 0x0d] NEW_VECTOR (), "(fshr a b (shl c 3))";
        BFREV_INT 1 [0, 0x51] NEW_ANY (), "(bitreverse a)";
        BCNT_INT 1 [0, 0xaa] NEW_VECTOR (), "(ctpop a)";
        FFBH_UINT 1 [0, 0xab] NEW_VECTOR (), "(select (eq a 0) -1 (ctlz a))";
        FFBL_INT 1 [0, 0xac] NEW_VECTOR (), "(select (eq a 0) -1 (cttz a))";
        FFBH_INT 1 [0, 0xad] NEW_VECTOR (), "(amdgcn.sffbh a)";
        /// Counts the source's bits that stand for lanes from 32 on and below this one.
        MBCNT_32HI_INT 1 [0, 0xb3] NEW_VECTOR ();
        /// Counts those for lanes below 32 and this one, and adds the `MBCNT_32HI_INT` of the next slot.
        MBCNT_32LO_ACCUM_PREV_INT 1 [0, 0xb7] NEW_VECTOR ();

        /// Rounds to nearest in a vector slot and to zero in the transcendental one, so it follows a `TRUNC`.
        FLT_TO_INT 1 [0x6b, 0x50] TO_INT (FROM_FLOAT), "(fptosi.i32 (rint a))";
        FLT_TO_UINT 1 [0x79, 0x9a] CONVERT (FROM_FLOAT), "(fptoui.i32 a)";
        INT_TO_FLT 1 [0x6c, 0x9b] CONVERT (TO_FLOAT), "(sitofp.f32 a)";
        UINT_TO_FLT 1 [0x6d, 0x9c] CONVERT (TO_FLOAT), "(uitofp.f32 a)";
        FLT32_TO_FLT16 1 [0, 0xa2] NEW_VECTOR (FROM_FLOAT), "(zext.i32 (bitcast.i16 (fptrunc.f16 a)))";
        FLT16_TO_FLT32 1 [0, 0xa3] NEW_VECTOR (TO_FLOAT), "(fpext.f32 (bitcast.f16 (trunc.i16 a)))";
        UBYTE0_FLT 1 [0, 0xa4] NEW_VECTOR (TO_FLOAT), "(uitofp.f32 (ubfe a 0 8))";
        UBYTE1_FLT 1 [0, 0xa5] NEW_VECTOR (TO_FLOAT), "(uitofp.f32 (ubfe a 8 8))";
        UBYTE2_FLT 1 [0, 0xa6] NEW_VECTOR (TO_FLOAT), "(uitofp.f32 (ubfe a 16 8))";
        UBYTE3_FLT 1 [0, 0xa7] NEW_VECTOR (TO_FLOAT), "(uitofp.f32 (ubfe a 24 8))";

        ADD_64 2 [0x17, 0xcb] PAIR (DOUBLE C) needs BASIC_FP64, "(fadd a b)";
        MUL_64 2 [0x1b, 0xca] FOUR (DOUBLE C) needs BASIC_FP64, "(fmul a b)";
        FMA_64 3 [0, 0x0a] FOUR (DOUBLE C) needs FP64, "(fma a b c)";
        SETE_64 2 [0, 0xb8] PAIR (DOUBLE C) needs FP64, "(sext.i32 (foeq a b))";
        SETNE_64 2 [0, 0xb9] PAIR (DOUBLE C) needs FP64, "(sext.i32 (fune a b))";
        SETGT_64 2 [0, 0xba] PAIR (DOUBLE) needs FP64, "(sext.i32 (folt b a))";
        SETGE_64 2 [0, 0xbb] PAIR (DOUBLE) needs FP64, "(sext.i32 (fole b a))";
        FLT64_TO_FLT32 1 [0x1c, 0xcd] PAIR (DOUBLE) needs BASIC_FP64, "(fptrunc.f32 a)";
        /// The first slot reads the float.
        FLT32_TO_FLT64 1 [0x1d, 0xce] PAIR (DOUBLE) needs BASIC_FP64, "(fpext.f64 a)";
    }
    Lds {
        LDS_READ_RET 1 [0, 0x32] NEW_X (RETURNS);
        LDS_BYTE_READ_RET 1 [0, 0x36] NEW_X (RETURNS);
        LDS_UBYTE_READ_RET 1 [0, 0x37] NEW_X (RETURNS);
        LDS_SHORT_READ_RET 1 [0, 0x38] NEW_X (RETURNS);
        LDS_USHORT_READ_RET 1 [0, 0x39] NEW_X (RETURNS);
        LDS_BYTE_WRITE 2 [0, 0x12] NEW_X ();
        LDS_SHORT_WRITE 2 [0, 0x13] NEW_X ();
        LDS_WRITE 2 [0, 0x0d] NEW_X (): Exchange;
        LDS_ADD 2 [0, 0x00] NEW_X (): Add;
        LDS_SUB 2 [0, 0x01] NEW_X (): Sub;
        LDS_INC 2 [0, 0x03] NEW_X (): Increment;
        LDS_DEC 2 [0, 0x04] NEW_X (): Decrement;
        LDS_MIN_INT 2 [0, 0x05] NEW_X (): Min;
        LDS_MAX_INT 2 [0, 0x06] NEW_X (): Max;
        LDS_MIN_UINT 2 [0, 0x07] NEW_X (): UMin;
        LDS_MAX_UINT 2 [0, 0x08] NEW_X (): UMax;
        LDS_AND 2 [0, 0x09] NEW_X (): And;
        LDS_OR 2 [0, 0x0a] NEW_X (): Or;
        LDS_XOR 2 [0, 0x0b] NEW_X (): Xor;
        /// `(address, expected, new)`.
        LDS_CMPST 3 [0, 0x10] NEW_X ();
        LDS_WRXCHG_RET 2 [0, 0x2d] NEW_X (RETURNS): Exchange;
        LDS_ADD_RET 2 [0, 0x20] NEW_X (RETURNS): Add;
        LDS_SUB_RET 2 [0, 0x21] NEW_X (RETURNS): Sub;
        LDS_INC_RET 2 [0, 0x23] NEW_X (RETURNS): Increment;
        LDS_DEC_RET 2 [0, 0x24] NEW_X (RETURNS): Decrement;
        LDS_MIN_INT_RET 2 [0, 0x25] NEW_X (RETURNS): Min;
        LDS_MAX_INT_RET 2 [0, 0x26] NEW_X (RETURNS): Max;
        LDS_MIN_UINT_RET 2 [0, 0x27] NEW_X (RETURNS): UMin;
        LDS_MAX_UINT_RET 2 [0, 0x28] NEW_X (RETURNS): UMax;
        LDS_AND_RET 2 [0, 0x29] NEW_X (RETURNS): And;
        LDS_OR_RET 2 [0, 0x2a] NEW_X (RETURNS): Or;
        LDS_XOR_RET 2 [0, 0x2b] NEW_X (RETURNS): Xor;
        LDS_CMPST_RET 3 [0, 0x30] NEW_X (RETURNS);
    }
    Vertex {
        VTX_READ_8 1 [0x01, 0x01] ALL ();
        VTX_READ_16 1 [0x05, 0x05] ALL ();
        VTX_READ_32 1 [0x0d, 0x0d] ALL ();
        VTX_READ_64 1 [0x1d, 0x1d] ALL ();
        VTX_READ_96 1 [0x2f, 0x2f] ALL ();
        VTX_READ_128 1 [0x22, 0x22] ALL ();
        /// A row of a shader's constant buffer, by its number.
        VTX_READ_CONSTANT 1 [0x23, 0x23] ALL ();
    }
    Texture {
        TEX_LD 1 [0x03, 0x03] ALL ();
        TEX_GET_TEXTURE_RESINFO 1 [0x04, 0x04] ALL ();
        TEX_GET_GRADIENTS_H 1 [0x07, 0x07] ALL ();
        TEX_GET_GRADIENTS_V 1 [0x08, 0x08] ALL ();
        TEX_SAMPLE 1 [0x10, 0x10] ALL ();
        TEX_SAMPLE_L 1 [0x11, 0x11] ALL ();
        TEX_SAMPLE_LB 1 [0x12, 0x12] ALL ();
        TEX_SAMPLE_C 1 [0x18, 0x18] ALL ();
        TEX_SAMPLE_C_L 1 [0x19, 0x19] ALL ();
        TEX_SAMPLE_C_LB 1 [0x1a, 0x1a] ALL ();
    }
    Scratch {
        READ_SCRATCH 1 [0x00, 0x00] SINCE_R700 ();
    }
    Rat {
        STORE_TYPED 2 [0, 1] NEW ();
        STORE_RAW 2 [0, 2] EVERGREEN ();
        STORE_DWORD 2 [0, 20] CAYMAN ();
        MSKOR 2 [0, 17] NEW ();
        ATOMIC_CMPXCHG_INT 2 [0, 4] NEW ();
        ATOMIC_ADD 2 [0, 7] NEW (): Add;
        ATOMIC_SUB 2 [0, 8] NEW (): Sub;
        ATOMIC_MIN_INT 2 [0, 10] NEW (): Min;
        ATOMIC_MIN_UINT 2 [0, 11] NEW (): UMin;
        ATOMIC_MAX_INT 2 [0, 12] NEW (): Max;
        ATOMIC_MAX_UINT 2 [0, 13] NEW (): UMax;
        ATOMIC_AND 2 [0, 14] NEW (): And;
        ATOMIC_OR 2 [0, 15] NEW (): Or;
        ATOMIC_XOR 2 [0, 16] NEW (): Xor;
        ATOMIC_INC_UINT 2 [0, 18] NEW (): Increment;
        ATOMIC_DEC_UINT 2 [0, 19] NEW (): Decrement;
        ATOMIC_XCHG_INT_RTN 2 [0, 34] NEW (RETURNS): Exchange;
        ATOMIC_CMPXCHG_INT_RTN 2 [0, 36] NEW (RETURNS);
        ATOMIC_ADD_RTN 2 [0, 39] NEW (RETURNS): Add;
        ATOMIC_SUB_RTN 2 [0, 40] NEW (RETURNS): Sub;
        ATOMIC_MIN_INT_RTN 2 [0, 42] NEW (RETURNS): Min;
        ATOMIC_MIN_UINT_RTN 2 [0, 43] NEW (RETURNS): UMin;
        ATOMIC_MAX_INT_RTN 2 [0, 44] NEW (RETURNS): Max;
        ATOMIC_MAX_UINT_RTN 2 [0, 45] NEW (RETURNS): UMax;
        ATOMIC_AND_RTN 2 [0, 46] NEW (RETURNS): And;
        ATOMIC_OR_RTN 2 [0, 47] NEW (RETURNS): Or;
        ATOMIC_XOR_RTN 2 [0, 48] NEW (RETURNS): Xor;
        ATOMIC_INC_UINT_RTN 2 [0, 50] NEW (RETURNS): Increment;
        ATOMIC_DEC_UINT_RTN 2 [0, 51] NEW (RETURNS): Decrement;
    }
    AluClause {
        ALU 0 [8, 8] ALL ();
        ALU_PUSH_BEFORE 0 [9, 9] ALL ();
        ALU_POP_AFTER 0 [10, 10] ALL ();
        ALU_POP2_AFTER 0 [11, 11] ALL ();
    }
    Control {
        CF_NOP 0 [0x00, 0x00] ALL ();
        CF_END 0 [0, 0x20] CAYMAN ();
        TEX 0 [0x01, 0x01] ALL ();
        VTX 0 [0x02, 0x02] ALL () needs VERTEX_CACHE;
        VTX_TC 0 [0x03, 0] OLD ();
        CALL_FS 0 [0x13, 0x13] ALL ();
        WAIT_ACK 0 [0x1a, 0x1a] SINCE_R700 ();

        // These have a target, and stay together.
        /// Its target is the instruction after the loop.
        LOOP_START_DX10 0 [0x06, 0x06] ALL ();
        /// Its target is the first instruction inside the loop.
        END_LOOP 0 [0x05, 0x05] ALL ();
        /// Its target is the `END_LOOP`.
        CONTINUE 0 [0x08, 0x08] ALL ();
        LOOP_BREAK 0 [0x09, 0x09] ALL ();
        /// If no lane is active, pops and jumps.
        JUMP 0 [0x0a, 0x0a] ALL ();
        PUSH 0 [0x0b, 0x0b] ALL ();
        /// Swaps the lanes that the last push saved between active and inactive. If none is active, pops and jumps.
        ELSE 0 [0x0d, 0x0d] ALL ();
        POP 0 [0x0e, 0x0e] ALL ();

        // These export or write, and stay together.
        EXPORT 0 [0x27, 0x53] ALL ();
        EXPORT_DONE 0 [0x28, 0x54] ALL ();
        MEM_STREAM0 0 [0x20, 0x40] ALL ();
        MEM_STREAM1 0 [0x21, 0x41] ALL ();
        MEM_STREAM2 0 [0x22, 0x42] ALL ();
        MEM_STREAM3 0 [0x23, 0x43] ALL ();
        MEM_SCRATCH 0 [0x24, 0x50] ALL ();
        MEM_RAT 0 [0, 0x56] NEW ();
        MEM_RAT_CACHELESS 0 [0, 0x57] NEW ();
    }
}
