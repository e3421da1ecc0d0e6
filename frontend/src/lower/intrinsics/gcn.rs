//! `llvm.amdgcn.*`. Those that R600 has an operation for too become target-neutral ones.

use super::{Action, Call, Row, buffers, expansions, images, named, one};
use crate::lower::{Lowerer, Parts};
use crate::parse::predicate;
use crate::syntax::fail;
use ranchero_ir::{Access, AccessFlags, AddressSpace, AtomicOp, Flags, Op, Ordering, Result, Scope, Type, Value};

/// `rest` is the name after `amdgcn.`.
pub fn row(name: &str, rest: &str) -> Option<Row> {
    use Action::{Expand, Nothing, OpWith};
    let op = |pattern, op| Some((pattern, Action::Op(op)));
    let pattern = match rest {
        "workitem.id.x" | "workitem.id.y" | "workitem.id.z" => {
            return Some(("i=", OpWith(Op::WORKITEM_ID, dimension(rest))));
        }
        "workgroup.id.x" | "workgroup.id.y" | "workgroup.id.z" => {
            return Some(("i=", OpWith(Op::WORKGROUP_ID, dimension(rest))));
        }
        "kernarg.segment.ptr" => return op("p=", Op::KERNARG_POINTER),
        "implicitarg.ptr" => return op("p=", Op::IMPLICIT_ARG_POINTER),
        "s.barrier" => return op("=", Op::BARRIER),
        "mul.u24" => {
            return Some(("n=ii", Expand(|lowerer, call| multiply_24(lowerer, call, Op::UMUL24, Op::MULHI_U24))));
        }
        "mul.i24" => {
            return Some(("n=ii", Expand(|lowerer, call| multiply_24(lowerer, call, Op::SMUL24, Op::MULHI_I24))));
        }
        "ubfe" => return op("i=iii", Op::UBFE),
        "sbfe" => return op("i=iii", Op::SBFE),
        "alignbit" => return op("i=iii", Op::FSHR),
        "rcp" => return op("S=S", Op::NATIVE_RCP),
        "rsq" => return op("S=S", Op::NATIVE_RSQ),
        "sqrt" => return op("S=S", Op::NATIVE_SQRT),
        "exp2" => return op("S=S", Op::NATIVE_EXP2),
        "log" => return op("S=S", Op::NATIVE_LOG2),
        "sin" => return op("S=S", Op::NATIVE_SIN),
        "cos" => return op("S=S", Op::NATIVE_COS),
        "fract" => return op("S=S", Op::FRACT),
        "class" => return op("b=Si", Op::FCLASS),
        "wwm" => return op("T=T", Op::STRICT_WWM),
        "addrspacecast.nonnull" => return op("p=p", Op::ADDRSPACECAST),
        "ldexp" => return Some(("S=Si", Expand(expansions::ldexp))),
        "fdiv.fast" => return Some(("f=ff", Expand(fast_division))),
        "div.scale" => return Some(("Sb=SSb#", Expand(division_scale))),
        "icmp" => return Some(("n=IIi#", Expand(comparison_mask))),
        "fcmp" => return Some(("n=SSi#", Expand(comparison_mask))),
        "ballot" => return Some(("n=b", Expand(|lowerer, call| Ok(lowerer.ballot(call, call.args[0]))))),
        "mov.dpp" => return Some(("T=Ti#i#i#b#", Expand(move_dpp))),
        "is.shared" | "is.private" => return Some(("b=p", Expand(is_in_segment))),
        "wavefrontsize" => return Some(("i=", Expand(|lowerer, _| one(lowerer.build().i32(64))))),
        "make.buffer.rsrc" => return Some(("P=psni", Expand(buffers::make_resource))),
        "atomic.inc" | "atomic.dec" => return Some(("I=pIi#i#b#", Expand(old_atomic))),
        "ds.fadd" | "ds.fmin" | "ds.fmax" => return Some(("F=pFi#i#b#", Expand(old_atomic))),
        "global.atomic.fadd" | "global.atomic.fmin" | "global.atomic.fmax" | "flat.atomic.fadd"
        | "flat.atomic.fmin" | "flat.atomic.fmax" => return Some(("F=pF", Expand(old_atomic))),
        "sched.barrier" | "sched.group.barrier" | "iglp.opt" | "unreachable" => return Some(("*", Nothing)),

        "dispatch.ptr" | "queue.ptr" => "p=",
        "dispatch.id" | "s.getpc" | "s.memtime" | "s.memrealtime" => "l=",
        "groupstaticsize" => "i=",
        "frexp.mant" | "rsq.clamp" | "log.clamp" => "S=S",
        "frexp.exp" => "n=S",
        "fmed3" | "div.fixup" | "fmad.ftz" => "S=SSS",
        "div.fmas" => "S=SSSb",
        "trig.preop" => "S=Si",
        "rcp.legacy" | "rsq.legacy" => "f=f",
        "fmul.legacy" => "f=ff",
        "cubeid" | "cubema" | "cubesc" | "cubetc" => "f=fff",
        "cvt.pkrtz" => "H=ff",
        "cvt.pknorm.i16" | "cvt.pknorm.u16" => "W=ff",
        "cvt.pk.i16" | "cvt.pk.u16" => "W=ii",
        "cvt.pk.u8.f32" => "i=fii",
        "sffbh" => "i=i",
        "mulhi.u24" | "mulhi.i24" | "mbcnt.lo" | "mbcnt.hi" | "ds.permute" | "ds.bpermute" => "i=ii",
        "perm" | "alignbyte" | "lerp" | "sad.u8" | "sad.hi.u8" | "sad.u16" | "msad.u8" => "i=iii",
        "qsad.pk.u16.u8" | "mqsad.pk.u16.u8" => "l=lil",
        "mqsad.u32.u8" => "r=lir",
        "fdot2" => "f=HHfb#",
        "sdot2" | "udot2" => "i=WWib#",
        "sdot4" | "udot4" | "sdot8" | "udot8" => "i=iiib#",
        "readfirstlane" | "wqm" | "softwqm" | "strict.wqm" | "strict.wwm" => "T=T",
        "readlane" => "T=Ti",
        "writelane" => "T=TiT",
        "set.inactive" => "T=TT",
        "update.dpp" => "T=TTi#i#i#b#",
        "ds.swizzle" => "i=ii#",
        "inverse.ballot" => "b=l",
        "wave.barrier" | "endpgm" | "s.dcache.inv" | "s.dcache.inv.vol" | "s.dcache.wb" | "s.dcache.wb.vol"
        | "buffer.wbinvl1" | "buffer.wbinvl1.sc" | "buffer.wbinvl1.vol" => "=",
        "s.sleep" | "s.waitcnt" | "s.sethalt" | "s.incperflevel" | "s.decperflevel" => "=i#",
        "s.nop" | "s.setprio" => "=s#",
        "s.sendmsg" | "s.sendmsghalt" | "s.setreg" => "=i#i",
        "s.getreg" => "i=i#",
        "s.buffer.load" => "x=rii#",
        "global.load.lds" => "=ppi#i#i#",
        "ds.append" | "ds.consume" => "i=pb#",
        "ds.ordered.add" | "ds.ordered.swap" => "i=pii#i#b#i#b#b#",
        "interp.mov" => "f=i#i#i#i",
        "interp.p1" => "f=fi#i#i",
        "interp.p2" => "f=ffi#i#i",
        "interp.p1.f16" => "f=fi#i#b#i",
        "interp.p2.f16" => "h=ffi#i#b#i",
        "exp" => "=i#i#TTTTb#b#",
        "exp.compr" => "=i#i#TTb#b#",
        "kill" | "wqm.demote" => "=b",
        "ps.live" | "live.mask" => "b=",
        "wqm.vote" => "b=b",
        "init.exec" => "=l#",
        "init.exec.from.input" => "=ii#",
        _ => return images::row(rest).or_else(|| buffers::row(rest)),
    };
    named(name, pattern)
}

/// Of a name that ends with `x`, `y` or `z`.
pub fn dimension(name: &str) -> u32 {
    u32::from(name.ends_with('y')) + 2 * u32::from(name.ends_with('z'))
}

impl Lowerer<'_> {
    fn ballot(&mut self, call: &Call, condition: Value) -> Parts {
        let mask = self.build().op(Op::BALLOT, Type::I64, &[condition]);
        Parts::from_slice(&[self.build().resize(mask, call.ty(), Op::ZEXT)])
    }
}

fn multiply_24(lowerer: &mut Lowerer, call: &Call, low: Op, high: Op) -> Result<Parts> {
    let mut builder = lowerer.build();
    let low = builder.op(low, Type::I32, &call.args);
    match call.ty() {
        Type::I32 => one(low),
        Type::I64 => {
            let high = builder.op(high, Type::I32, &call.args);
            one(builder.op(Op::PAIR, Type::I64, &[low, high]))
        }
        _ => fail(call.at, "a 24-bit product is an `i32` or an `i64`"),
    }
}

fn fast_division(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    one(lowerer.build().flagged(Op::FDIV, call.flags | Flags::ULP1 | Flags::ULP25, call.ty(), &call.args))
}

fn division_scale(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (numerator, denominator) = (call.args[0], call.args[1]);
    let selected = if lowerer.immediate(call.args[2]) == 1 { numerator } else { denominator };
    Ok(lowerer.emit(Op::DIV_SCALE, call, &[selected, denominator, numerator], 0))
}

/// The last argument numbers the predicate as LLVM does. Any other number gives an undefined mask.
fn comparison_mask(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    const FLOAT: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    const INTEGER: &str = "eq ne ugt uge ult ule sgt sge slt sle";
    lowerer.typed(&call.operands[0], |ty| !ty.is_vector(), "a scalar")?;
    let (is_float, number) = (call.name.ends_with("fcmp"), lowerer.immediate(call.args[2]) as usize);
    let name = if is_float { FLOAT.split(' ').nth(number) } else { INTEGER.split(' ').nth(number.wrapping_sub(32)) };
    let Some(predicate) = name.and_then(|name| predicate(is_float, name)) else {
        return one(lowerer.func.undef(call.ty()));
    };
    let condition = lowerer.compare(predicate, Flags::empty(), call.args[0], call.args[1]);
    Ok(lowerer.ballot(call, condition))
}

/// Lanes that are not written keep their own value.
fn move_dpp(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let mut args = call.args.clone();
    args.insert(0, call.args[0]);
    Ok(lowerer.emit(Op::UPDATE_DPP, call, &args, 0))
}

fn is_in_segment(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    lowerer.typed(&call.operands[0], |ty| ty == Type::pointer(AddressSpace::FLAT, 64), "a flat pointer")?;
    let space = if call.name.ends_with("shared") { AddressSpace::LOCAL } else { AddressSpace::PRIVATE };
    let mut builder = lowerer.build();
    let (address, space) = (builder.bitcast(call.args[0], Type::I64), builder.i32(space.0.into()));
    let (high, aperture) = (builder.op(Op::HIGH, Type::I32, &[address]), builder.op(Op::APERTURE, Type::I32, &[space]));
    one(builder.compare(Op::EQ, high, aperture))
}

/// The atomics that became forms of `atomicrmw`. Some have an ordering, a scope that is ignored, and a volatile flag.
fn old_atomic(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (space, bytes) = (lowerer.func[call.args[0]].ty.address_space(), call.ty().bytes());
    if !matches!(call.ty().bits(), 32 | 64) || (call.ty().is_int() && call.ty().is_vector()) {
        return fail(call.at, "this atomic operation needs a type of 32 or 64 bits");
    }
    let mut access = Access { scope: Scope::Agent, ..Access::new(space, bytes, bytes) };
    access.atomic_op = buffers::atomic_op(call.name).unwrap_or(AtomicOp::Exchange);
    access.ordering = match call.args.get(2).map(|&ordering| lowerer.immediate(ordering)) {
        None | Some(2) => Ordering::Monotonic,
        Some(4) => Ordering::Acquire,
        Some(5) => Ordering::Release,
        Some(6) => Ordering::AcquireRelease,
        Some(_) => Ordering::SequentiallyConsistent,
    };
    access.flags.set(AccessFlags::VOLATILE, call.args.get(4).is_some_and(|&flag| lowerer.immediate(flag) == 1));
    one(lowerer.build().memory(Op::ATOMIC, call.ty(), &call.args[..2], access))
}
