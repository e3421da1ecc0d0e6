//! The operations: one row each, with its name, its effect and whether its first two operands commute.

use std::fmt;

/// A generic operation, a target intrinsic, or a machine opcode of the target being compiled for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Op(u16);

/// What keeps an operation in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// A function of its operands in each lane. It may move, merge with an equal one, and be dropped.
    Pure,
    /// Belongs to its place, as a phi does, but may be dropped when unused.
    Pinned,
    /// Depends on which lanes run it. It may be dropped when unused, but never moved across control flow.
    Convergent,
    /// Reads memory. It may be dropped when unused, unless its access is volatile or atomic.
    Reads,
    /// Writes memory or is otherwise observable.
    Writes,
    Terminator,
}

bitflags::bitflags! {
    /// Promises about an instruction's operands and result, with LLVM's meanings. Dropping one is always safe.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
    pub struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const INBOUNDS = 1 << 5;
        const NNAN = 1 << 6;
        const NINF = 1 << 7;
        const NSZ = 1 << 8;
        const ARCP = 1 << 9;
        const CONTRACT = 1 << 10;
        const AFN = 1 << 11;
        const REASSOC = 1 << 12;
        /// `!fpmath` allows an error of 1 ulp.
        const ULP1 = 1 << 13;
        /// `!fpmath` allows an error of 2.5 ulp. It comes with `ULP1`.
        const ULP25 = 1 << 14;
    }
}

impl Flags {
    pub const FAST_MATH: Flags = Flags::from_bits_retain(0x7f << 6);
}

struct Row {
    name: &'static str,
    effect: Effect,
    commutes: bool,
}

macro_rules! operations {
    ($($(#[$doc:meta])* $constant:ident $name:literal $effect:ident $($commutes:ident)?,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($constant),* }

        impl Op {
            $($(#[$doc])* pub const $constant: Op = Op(Index::$constant as u16);)*

            /// The generic operation or intrinsic with this name.
            pub fn from_name(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$constant),)*
                    _ => None,
                }
            }
        }

        const ROWS: &[Row] = &[
            $(Row { name: $name, effect: Effect::$effect, commutes: operations!(@commutes $($commutes)?) }),*
        ];
    };
    (@commutes commutes) => { true };
    (@commutes) => { false };
}

operations! {
    /// The bits in `imm`, of a type of at most 64 bits. Like `UNDEF`, it stands in no block.
    CONST "const" Pure,
    /// Any value, which may differ between uses: LLVM's `undef` and `poison`.
    UNDEF "undef" Pure,
    /// The address of the [`SymbolId`](crate::SymbolId) in `imm`.
    SYMBOL "symbol" Pure,
    /// The address of the [`StackSlotId`](crate::StackSlotId) in `imm`.
    STACK_ADDRESS "stack_address" Pure,
    /// The part of the parameters numbered `imm`, counted over all of them. It stands in the entry block.
    PARAM "param" Pinned,
    /// One operand for each of the block's predecessors, in their order.
    PHI "phi" Pinned,
    /// `(value, constant)`: that result of a tuple, or a further result of a machine instruction.
    PROJECT "project" Pure,
    /// After selection: the operand, in a register of this value's bank.
    COPY "copy" Pure,
    /// After selection: the mask of the lanes that run this place.
    ACTIVE_LANES "active_lanes" Pinned,
    FREEZE "freeze" Pure,
    SELECT "select" Pure,

    ADD "add" Pure commutes,
    SUB "sub" Pure,
    MUL "mul" Pure commutes,
    /// The upper half of the double-width product.
    UMULHI "umulhi" Pure commutes,
    SMULHI "smulhi" Pure commutes,
    /// Division by zero gives any value and never traps, so the divisions are pure.
    UDIV "udiv" Pure,
    SDIV "sdiv" Pure,
    UREM "urem" Pure,
    SREM "srem" Pure,
    AND "and" Pure commutes,
    OR "or" Pure commutes,
    XOR "xor" Pure commutes,
    /// The amount has the value's type, or is an `i32`. An amount of the width or more gives poison.
    SHL "shl" Pure,
    LSHR "lshr" Pure,
    ASHR "ashr" Pure,
    FSHL "fshl" Pure,
    FSHR "fshr" Pure,
    UMIN "umin" Pure commutes,
    UMAX "umax" Pure commutes,
    SMIN "smin" Pure commutes,
    SMAX "smax" Pure commutes,
    /// Wraps on the least integer.
    ABS "abs" Pure,
    UADD_SAT "uadd_sat" Pure commutes,
    SADD_SAT "sadd_sat" Pure commutes,
    USUB_SAT "usub_sat" Pure,
    SSUB_SAT "ssub_sat" Pure,
    CTPOP "ctpop" Pure,
    /// The width for zero; with [`Flags::EXACT`], poison for zero.
    CTLZ "ctlz" Pure,
    CTTZ "cttz" Pure,
    BSWAP "bswap" Pure,
    BITREVERSE "bitreverse" Pure,

    /// Greater-than comparisons, of integers and of floats, are written with their operands swapped.
    EQ "eq" Pure commutes,
    NE "ne" Pure commutes,
    ULT "ult" Pure,
    ULE "ule" Pure,
    SLT "slt" Pure,
    SLE "sle" Pure,
    FOEQ "foeq" Pure commutes,
    FONE "fone" Pure commutes,
    FOLT "folt" Pure,
    FOLE "fole" Pure,
    FORD "ford" Pure commutes,
    FUEQ "fueq" Pure commutes,
    FUNE "fune" Pure commutes,
    FULT "fult" Pure,
    FULE "fule" Pure,
    FUNO "funo" Pure commutes,
    /// `(value, i32 mask)`, with the bits of `llvm.is.fpclass`.
    FCLASS "fclass" Pure,

    FADD "fadd" Pure commutes,
    FSUB "fsub" Pure,
    FMUL "fmul" Pure commutes,
    FDIV "fdiv" Pure,
    FREM "frem" Pure,
    FMA "fma" Pure commutes,
    /// Fused or not, as the target likes.
    FMULADD "fmuladd" Pure commutes,
    FNEG "fneg" Pure,
    FABS "fabs" Pure,
    COPYSIGN "copysign" Pure,
    CANONICALIZE "canonicalize" Pure,
    MINNUM "minnum" Pure commutes,
    MAXNUM "maxnum" Pure commutes,
    MINIMUM "minimum" Pure commutes,
    MAXIMUM "maximum" Pure commutes,
    SQRT "sqrt" Pure,
    FLOOR "floor" Pure,
    CEIL "ceil" Pure,
    FTRUNC "ftrunc" Pure,
    /// To nearest, ties to even.
    RINT "rint" Pure,
    /// To nearest, ties away from zero.
    ROUND "round" Pure,
    /// `(value, i32 exponent)`.
    LDEXP "ldexp" Pure,
    FREXP_MANT "frexp_mant" Pure,
    /// An `i32`.
    FREXP_EXP "frexp_exp" Pure,
    EXP "exp" Pure,
    EXP2 "exp2" Pure,
    EXP10 "exp10" Pure,
    LOG "log" Pure,
    LOG2 "log2" Pure,
    LOG10 "log10" Pure,
    POW "pow" Pure,
    SIN "sin" Pure,
    COS "cos" Pure,

    TRUNC "trunc" Pure,
    ZEXT "zext" Pure,
    SEXT "sext" Pure,
    /// Widens with any upper bits.
    ANYEXT "anyext" Pure,
    FPTRUNC "fptrunc" Pure,
    FPEXT "fpext" Pure,
    FPTOUI "fptoui" Pure,
    FPTOSI "fptosi" Pure,
    UITOFP "uitofp" Pure,
    SITOFP "sitofp" Pure,
    /// Between any two types of one size, pointers and integers too.
    BITCAST "bitcast" Pure,
    ADDRSPACECAST "addrspacecast" Pure,
    /// `(pointer, bytes)`, where `bytes` is an integer as wide as the pointer.
    PTRADD "ptradd" Pure,
    /// The `i64` with the `i32` halves `(low, high)`.
    PAIR "pair" Pure,
    /// The upper half of an `i64`. The lower one is a `TRUNC`.
    HIGH "high" Pure,

    /// A vector of its operands.
    BUILD "build" Pure,
    /// `(vector, i32 index)`.
    EXTRACT "extract" Pure,
    /// `(vector, element, i32 index)`.
    INSERT "insert" Pure,
    /// `(a, b, constant or undef index for each lane...)`.
    SHUFFLE "shuffle" Pure,

    /// `(address)`. Every memory operation has an [`AccessId`](crate::AccessId) in the low half of `imm`.
    LOAD "load" Reads,
    /// `(address, value)`.
    STORE "store" Writes,
    /// `(address, constant, constant)`: two elements of the access's size, at those byte offsets.
    LOAD_PAIR "load_pair" Reads,
    /// `(address, value, value, constant, constant)`.
    STORE_PAIR "store_pair" Writes,
    /// `(address, value)`, giving the old value. The access says which operation it is.
    ATOMIC "atomic" Writes,
    /// `(address, expected, new)`, giving the old value.
    CMPXCHG "cmpxchg" Writes,
    FENCE "fence" Writes,
    /// `(to, from, bytes)`. The access in `imm` describes `to`, and the one after it `from`.
    MEMCPY "memcpy" Writes,
    MEMMOVE "memmove" Writes,
    /// `(to, i8 value, bytes)`.
    MEMSET "memset" Writes,
    /// `(i32 bytes)`, with the alignment in `imm`: an `alloca` of no fixed size, or outside the entry block.
    STACK_ALLOC "stack_alloc" Writes,
    STACK_SAVE "stack_save" Writes,
    STACK_RESTORE "stack_restore" Writes,
    /// `(callee, parts of the arguments...)`, with a [`SignatureId`](crate::SignatureId) in `imm`. A tuple.
    CALL "call" Writes,
    /// `(parts of the arguments...)`, with an index into `Function::inline_assembly` in `imm`. A tuple.
    INLINE_ASM "inline_asm" Writes,
    TRAP "trap" Writes,
    DEBUG_TRAP "debug_trap" Writes,

    JUMP "jump" Terminator,
    /// `(condition)`. The successors differ, and the first is taken when it holds.
    BRANCH "branch" Terminator,
    /// `(value, cases...)`. The successors are the default, then one for each case.
    SWITCH "switch" Terminator,
    RETURN "return" Terminator,
    UNREACHABLE "unreachable" Terminator,

    /// `(constant dimension)`.
    WORKITEM_ID "workitem_id" Pure,
    WORKGROUP_ID "workgroup_id" Pure,
    /// Where the kernel's arguments are, and where the implicit ones begin.
    KERNARG_POINTER "kernarg_pointer" Pure,
    IMPLICIT_ARG_POINTER "implicit_arg_pointer" Pure,
    BARRIER "barrier" Writes,
    /// The low 32 bits of the product of the operands' low 24 bits.
    UMUL24 "umul24" Pure commutes,
    SMUL24 "smul24" Pure commutes,
    /// `(value, offset, width)`, reading five bits of each of the last two.
    UBFE "ubfe" Pure,
    SBFE "sbfe" Pure,
    /// The hardware's approximations: within 1 ulp, and free to flush `f32` denormals.
    NATIVE_RCP "native_rcp" Pure,
    NATIVE_RSQ "native_rsq" Pure,
    NATIVE_SQRT "native_sqrt" Pure,
    NATIVE_EXP2 "native_exp2" Pure,
    NATIVE_LOG2 "native_log2" Pure,
    /// Of an angle in turns.
    NATIVE_SIN "native_sin" Pure,
    NATIVE_COS "native_cos" Pure,
    FRACT "fract" Pure,

    // GCN's intrinsics have LLVM's names and operands, without the `llvm.`.
    DISPATCH_POINTER "amdgcn.dispatch.ptr" Pure,
    QUEUE_POINTER "amdgcn.queue.ptr" Pure,
    DISPATCH_ID "amdgcn.dispatch.id" Pure,
    /// `(constant address space)`: the upper half of the flat addresses of that space.
    APERTURE "aperture" Pure,
    /// The buffer descriptor of private memory, as four dwords.
    SCRATCH_RESOURCE "scratch_resource" Pure,
    /// The private address where a callable function's stack slots begin.
    FRAME_BASE "frame_base" Pure,
    FMED3 "amdgcn.fmed3" Pure,
    HARDWARE_FREXP_MANT "amdgcn.frexp.mant" Pure,
    HARDWARE_FREXP_EXP "amdgcn.frexp.exp" Pure,
    /// `(selected, denominator, numerator)`, as the instruction takes them. Result 1 is the flag.
    DIV_SCALE "amdgcn.div.scale" Pure,
    DIV_FMAS "amdgcn.div.fmas" Pure,
    DIV_FIXUP "amdgcn.div.fixup" Pure,
    TRIG_PREOP "amdgcn.trig.preop" Pure,
    FMUL_LEGACY "amdgcn.fmul.legacy" Pure commutes,
    FMAD_FTZ "amdgcn.fmad.ftz" Pure commutes,
    RCP_LEGACY "amdgcn.rcp.legacy" Pure,
    RSQ_LEGACY "amdgcn.rsq.legacy" Pure,
    RSQ_CLAMP "amdgcn.rsq.clamp" Pure,
    CUBE_ID "amdgcn.cubeid" Pure,
    CUBE_MA "amdgcn.cubema" Pure,
    CUBE_SC "amdgcn.cubesc" Pure,
    CUBE_TC "amdgcn.cubetc" Pure,
    CVT_PKRTZ "amdgcn.cvt.pkrtz" Pure,
    CVT_PKNORM_I16 "amdgcn.cvt.pknorm.i16" Pure,
    CVT_PKNORM_U16 "amdgcn.cvt.pknorm.u16" Pure,
    CVT_PK_I16 "amdgcn.cvt.pk.i16" Pure,
    CVT_PK_U16 "amdgcn.cvt.pk.u16" Pure,
    CVT_PK_U8 "amdgcn.cvt.pk.u8.f32" Pure,
    MULHI_U24 "amdgcn.mulhi.u24" Pure commutes,
    MULHI_I24 "amdgcn.mulhi.i24" Pure commutes,
    SFFBH "amdgcn.sffbh" Pure,
    PERM "amdgcn.perm" Pure,
    ALIGNBYTE "amdgcn.alignbyte" Pure,
    LERP "amdgcn.lerp" Pure,
    SAD_U8 "amdgcn.sad.u8" Pure,
    SAD_HI_U8 "amdgcn.sad.hi.u8" Pure,
    SAD_U16 "amdgcn.sad.u16" Pure,
    MSAD_U8 "amdgcn.msad.u8" Pure,
    MBCNT_LO "amdgcn.mbcnt.lo" Pure,
    MBCNT_HI "amdgcn.mbcnt.hi" Pure,
    BALLOT "amdgcn.ballot" Convergent,
    READFIRSTLANE "amdgcn.readfirstlane" Convergent,
    READLANE "amdgcn.readlane" Convergent,
    WRITELANE "amdgcn.writelane" Convergent,
    UPDATE_DPP "amdgcn.update.dpp" Convergent,
    DS_SWIZZLE "amdgcn.ds.swizzle" Convergent,
    DS_PERMUTE "amdgcn.ds.permute" Convergent,
    DS_BPERMUTE "amdgcn.ds.bpermute" Convergent,
    WAVE_BARRIER "amdgcn.wave.barrier" Writes,
    S_SLEEP "amdgcn.s.sleep" Writes,
    S_NOP "amdgcn.s.nop" Writes,
    S_WAITCNT "amdgcn.s.waitcnt" Writes,
    S_SETPRIO "amdgcn.s.setprio" Writes,
    S_SETHALT "amdgcn.s.sethalt" Writes,
    S_SENDMSG "amdgcn.s.sendmsg" Writes,
    S_SENDMSGHALT "amdgcn.s.sendmsghalt" Writes,
    S_GETREG "amdgcn.s.getreg" Writes,
    S_SETREG "amdgcn.s.setreg" Writes,
    S_GETPC "amdgcn.s.getpc" Pinned,
    S_MEMTIME "amdgcn.s.memtime" Writes,
    S_MEMREALTIME "amdgcn.s.memrealtime" Writes,
    S_DCACHE_INV "amdgcn.s.dcache.inv" Writes,
    BUFFER_WBINVL1 "amdgcn.buffer.wbinvl1" Writes,
    /// The `llvm.amdgcn.image.*` intrinsics, with their operands. The high half of `imm` indexes
    /// `Function::image_operations`.
    IMAGE_READ "image_read" Reads,
    IMAGE_WRITE "image_write" Writes,
    /// Every raw, struct, pointer and legacy buffer intrinsic is one of these, with an access. The operands are
    /// `(v4i32 resource, index, offset, scalar offset, has index, cache policy, format, data...)`, all `i32`
    /// before the data, and the last three of those constants. A load that also gives a status word is a tuple.
    BUFFER_LOAD "buffer_load" Reads,
    BUFFER_LOAD_FORMAT "buffer_load_format" Reads,
    TYPED_BUFFER_LOAD "typed_buffer_load" Reads,
    BUFFER_STORE "buffer_store" Writes,
    BUFFER_STORE_FORMAT "buffer_store_format" Writes,
    TYPED_BUFFER_STORE "typed_buffer_store" Writes,
    BUFFER_ATOMIC "buffer_atomic" Writes,
    /// The data is `(new, expected)`.
    BUFFER_CMPXCHG "buffer_cmpxchg" Writes,
    /// The data is `(local address, constant bytes, constant offset)`.
    BUFFER_LOAD_TO_LDS "buffer_load_to_lds" Writes,
    S_BUFFER_LOAD "amdgcn.s.buffer.load" Pure,
    GLOBAL_LOAD_LDS "amdgcn.global.load.lds" Writes,
    DS_APPEND "amdgcn.ds.append" Writes,
    DS_CONSUME "amdgcn.ds.consume" Writes,
    DS_ORDERED_ADD "amdgcn.ds.ordered.add" Writes,
    DS_ORDERED_SWAP "amdgcn.ds.ordered.swap" Writes,
    BUFFER_WBINVL1_SC "amdgcn.buffer.wbinvl1.sc" Writes,
    BUFFER_WBINVL1_VOL "amdgcn.buffer.wbinvl1.vol" Writes,
    S_DCACHE_INV_VOL "amdgcn.s.dcache.inv.vol" Writes,
    S_DCACHE_WB "amdgcn.s.dcache.wb" Writes,
    S_DCACHE_WB_VOL "amdgcn.s.dcache.wb.vol" Writes,
    S_INCPERFLEVEL "amdgcn.s.incperflevel" Writes,
    S_DECPERFLEVEL "amdgcn.s.decperflevel" Writes,
    END_PROGRAM "amdgcn.endpgm" Writes,
    GROUP_STATIC_SIZE "amdgcn.groupstaticsize" Pure,
    /// Of a function that is called; the front end makes an entry point's null.
    RETURN_ADDRESS "return_address" Pinned,
    INVERSE_BALLOT "amdgcn.inverse.ballot" Convergent,
    LOG_CLAMP "amdgcn.log.clamp" Pure,
    QSAD_PK_U16_U8 "amdgcn.qsad.pk.u16.u8" Pure,
    MQSAD_PK_U16_U8 "amdgcn.mqsad.pk.u16.u8" Pure,
    MQSAD_U32_U8 "amdgcn.mqsad.u32.u8" Pure,
    FDOT2 "amdgcn.fdot2" Pure commutes,
    SDOT2 "amdgcn.sdot2" Pure commutes,
    UDOT2 "amdgcn.udot2" Pure commutes,
    SDOT4 "amdgcn.sdot4" Pure commutes,
    UDOT4 "amdgcn.udot4" Pure commutes,
    SDOT8 "amdgcn.sdot8" Pure commutes,
    UDOT8 "amdgcn.udot8" Pure commutes,
    INTERP_MOV "amdgcn.interp.mov" Pure,
    INTERP_P1 "amdgcn.interp.p1" Pure,
    INTERP_P2 "amdgcn.interp.p2" Pure,
    INTERP_P1_F16 "amdgcn.interp.p1.f16" Pure,
    INTERP_P2_F16 "amdgcn.interp.p2.f16" Pure,
    EXPORT "amdgcn.exp" Writes,
    EXPORT_COMPRESSED "amdgcn.exp.compr" Writes,
    KILL "amdgcn.kill" Writes,
    DEMOTE "amdgcn.wqm.demote" Writes,
    PS_LIVE "amdgcn.ps.live" Convergent,
    LIVE_MASK "amdgcn.live.mask" Writes,
    WQM "amdgcn.wqm" Convergent,
    SOFT_WQM "amdgcn.softwqm" Convergent,
    STRICT_WQM "amdgcn.strict.wqm" Convergent,
    STRICT_WWM "amdgcn.strict.wwm" Convergent,
    SET_INACTIVE "amdgcn.set.inactive" Convergent,
    WQM_VOTE "amdgcn.wqm.vote" Convergent,
    INIT_EXEC "amdgcn.init.exec" Writes,
    INIT_EXEC_FROM_INPUT "amdgcn.init.exec.from.input" Writes,

    // So have R600's.
    R600_DOT4 "r600.dot4" Pure commutes,
    R600_CUBE "r600.cube" Pure,
    R600_KILL "r600.kill" Writes,
    R600_STORE_SWIZZLE "r600.store.swizzle" Writes,
    R600_STORE_STREAM_OUTPUT "r600.store.stream.output" Writes,
    R600_RAT_STORE_TYPED "r600.rat.store.typed" Writes,
    R600_TEX "r600.tex" Convergent,
    R600_TEXC "r600.texc" Convergent,
    R600_TXL "r600.txl" Convergent,
    R600_TXLC "r600.txlc" Convergent,
    R600_TXB "r600.txb" Convergent,
    R600_TXBC "r600.txbc" Convergent,
    R600_TXF "r600.txf" Convergent,
    R600_TXQ "r600.txq" Convergent,
    R600_DDX "r600.ddx" Convergent,
    R600_DDY "r600.ddy" Convergent,
    /// `(image, constant attribute)`, where the image is an argument or its constant number among the images.
    /// The attributes are width, height, depth, channel data type and channel order, from 0.
    R600_READ_IMAGE_ATTRIBUTE "r600.read.image.attribute" Pure,
    /// `(image argument, constant attribute)`: the `llvm.AMDGPU.get.image.*` getters.
    GET_IMAGE_ATTRIBUTE "get_image_attribute" Pure,
    /// `(image or sampler argument, constant field)`: one word of an `llvm.OpenCL.*` getter. Fields 0 to 2 are the
    /// size, 3 and 4 the format, 5 an image's resource id and 6 a sampler's.
    GET_OPENCL_FIELD "get_opencl_field" Pure,

    /// `(constant buffer, constant index)`: a dword of one of R600's constant buffers.
    CONSTANT_DWORD "r600.constant" Pure,
}

impl Op {
    /// How many generic operations and intrinsics there are. Machine opcodes are numbered after them.
    pub const GENERIC_COUNT: usize = ROWS.len();

    pub const fn machine(opcode: u16) -> Op {
        Op(Op::GENERIC_COUNT as u16 + opcode)
    }

    pub const fn machine_opcode(self) -> Option<u16> {
        self.0.checked_sub(Op::GENERIC_COUNT as u16)
    }

    pub const fn is_machine(self) -> bool {
        self.machine_opcode().is_some()
    }

    /// A dense number, for tables.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub fn all_generic() -> impl Iterator<Item = Op> {
        (0..Op::GENERIC_COUNT as u16).map(Op)
    }

    /// Only the target knows a machine opcode's name, effect and commutativity.
    pub fn name(self) -> &'static str {
        ROWS.get(self.index()).map_or("machine", |row| row.name)
    }

    #[inline]
    pub fn effect(self) -> Effect {
        ROWS.get(self.index()).map_or(Effect::Writes, |row| row.effect)
    }

    #[inline]
    pub fn is_pure(self) -> bool {
        self.effect() == Effect::Pure
    }

    #[inline]
    pub fn commutes(self) -> bool {
        ROWS.get(self.index()).is_some_and(|row| row.commutes)
    }

    /// Constants and undefined values belong to no block.
    #[inline]
    pub fn is_floating(self) -> bool {
        matches!(self, Op::CONST | Op::UNDEF)
    }

    pub fn is_integer_comparison(self) -> bool {
        (Op::EQ.0..=Op::SLE.0).contains(&self.0)
    }

    pub fn is_float_comparison(self) -> bool {
        (Op::FOEQ.0..=Op::FUNO.0).contains(&self.0)
    }

    /// Works on each lane of a vector alone, with the operands' lanes of the same number.
    pub fn is_lanewise(self) -> bool {
        (Op::FREEZE.0..=Op::PTRADD.0).contains(&self.0) && self != Op::BITCAST
    }

    /// Has an access in the low half of `imm`.
    pub fn has_access(self) -> bool {
        (Op::LOAD.0..=Op::MEMSET.0).contains(&self.0) || (Op::IMAGE_READ.0..=Op::BUFFER_LOAD_TO_LDS.0).contains(&self.0)
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.machine_opcode() {
            Some(opcode) => write!(f, "machine{opcode}"),
            None => f.write_str(self.name()),
        }
    }
}
