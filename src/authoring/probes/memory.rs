//! Probes of loads, stores and atomics, in each address space and address mode.

use super::{GLOBAL, INPUT_BYTES, Index, Probe, SHAPES, STRIDE, Shape, TYPES, input, number_at};

/// Stores through each shape of address and loads through a hidden one, and the other way round.
fn round_trips(space: u8, kind @ (ty, bytes, widening): (&str, usize, &str)) -> Probe {
    let mut probe = Probe::new(format!("{widening} {ty} in address space {space}").trim().to_owned());
    let (pointer, base) = probe.arena(space);
    for (number, shape) in SHAPES.into_iter().enumerate() {
        let addresses = [probe.address((&pointer, &base), shape), probe.hidden_address((&pointer, &base), shape)];
        for first in 0..2 {
            let at = (2 * number + first) * 4 * STRIDE;
            let value = probe.operand(ty, at, shape.writer(1) == 0);
            probe.line(format!("store volatile {ty} {value}, {pointer} {}, align 16", addresses[first]));
            let back = probe.value(format!("load volatile {ty}, {pointer} {}, align 16", addresses[1 - first]));
            probe.expect(kind, &back, |lane| input(at + shape.writer(lane) * STRIDE, bytes));
        }
    }
    if bytes <= 2 && widening == "zext" {
        // Each of these changes only bits that the store drops.
        let whole = probe.operand("i32", 0, false);
        let half = probe.value(format!("trunc i32 {whole} to i16"));
        let float = probe.value(format!("bitcast i16 {half} to half"));
        let twice_negated = (0..2).fold(float, |value, _| probe.value(format!("fneg half {value}")));
        let half = probe.value(format!("bitcast half {twice_negated} to i16"));
        let raised = probe.value(format!("shl i32 {whole}, 12"));
        for change in
            [format!("and i32 {whole}, 131071"), format!("ashr i32 {raised}, 12"), format!("zext i16 {half} to i32")]
        {
            let (changed, address) = (probe.value(change), probe.address((&pointer, &base), SHAPES[5]));
            let part = probe.value(format!("trunc i32 {changed} to {ty}"));
            probe.line(format!("store volatile {ty} {part}, {pointer} {address}"));
            let back = probe.value(format!("load volatile {ty}, {pointer} {address}"));
            probe.expect(kind, &back, |lane| input(lane * STRIDE, bytes));
        }
    }
    if bytes <= 2 {
        let (whole, address) = (probe.operand("i32", 0, false), probe.address((&pointer, &base), SHAPES[5]));
        let upper = probe.value(format!("lshr i32 {whole}, 16"));
        let part = probe.value(format!("trunc i32 {upper} to {ty}"));
        probe.line(format!("store volatile {ty} {part}, {pointer} {address}"));
        let back = probe.value(format!("load volatile {ty}, {pointer} {address}"));
        probe.expect(kind, &back, |lane| input(lane * STRIDE + 2, bytes));
    }
    probe
}

/// Loads memory that nothing writes, which the scalar unit may do.
fn constants(space: u8, kind @ (ty, bytes, widening): (&str, usize, &str)) -> Probe {
    let mut probe = Probe::new(format!("{widening} {ty} from unchanging address space {space}").trim().to_owned());
    let pointer = format!("ptr addrspace({space})");
    let base = if space == 1 { "%in".to_owned() } else { probe.in_space("%in", space) };
    for shape in SHAPES {
        let address = probe.address((&pointer, &base), shape);
        let value = probe.value(format!("load {ty}, {pointer} {address}, align 16, !invariant.load !{{}}"));
        probe.expect(kind, &value, |lane| input(shape.offset(lane), bytes));
    }
    probe
}

/// A private array that is small enough for registers, with an index that is not known.
fn small_array(indices: [&str; 2]) -> Probe {
    let mut probe = Probe::new("a small private array".into());
    let (array, value) = (probe.value("alloca [24 x i32], addrspace(5)".into()), probe.operand("i32", 0, false));
    let addresses = indices.map(|index| {
        let index = probe.value(format!("add nuw nsw i32 {index}, 3"));
        probe.value(format!("getelementptr inbounds i32, ptr addrspace(5) {array}, i32 {index}"))
    });
    probe.line(format!("store i32 {value}, ptr addrspace(5) {}", addresses[0]));
    let back = probe.value(format!("load i32, ptr addrspace(5) {}", addresses[1]));
    probe.expect(TYPES[4], &back, |lane| input(lane * STRIDE, 4));
    probe
}

/// Two elements of local memory that one instruction can move.
fn pairs(kind @ (ty, bytes, _): (&str, usize, &str), distance: i64) -> Probe {
    let mut probe = Probe::new(format!("two of {ty} in local memory, {distance} bytes apart"));
    let (pointer, base) = probe.arena(3);
    let shapes = [Shape(Index::Lane, 0), Shape(Index::Lane, distance)];
    let values = [0, 512].map(|at| probe.operand(ty, at, false));
    for (shape, value) in shapes.into_iter().zip(values) {
        let address = probe.address((&pointer, &base), shape);
        probe.line(format!("store {ty} {value}, {pointer} {address}, align {bytes}"));
    }
    let hidden = probe.hidden_address((&pointer, &base), shapes[0]);
    let addresses =
        [0, distance].map(|offset| probe.value(format!("getelementptr inbounds i8, {pointer} {hidden}, i32 {offset}")));
    let values = addresses.map(|address| probe.value(format!("load {ty}, {pointer} {address}, align {bytes}")));
    values
        .iter()
        .zip([0, 512])
        .for_each(|(value, at)| probe.expect(kind, value, |lane| input(at + lane * STRIDE, bytes)));
    probe
}

type Update = fn(u64, u64, u32) -> u64;

const ATOMICS: [(&str, Update); 14] = [
    ("xchg", |_, b, _| b),
    ("add", |a, b, _| a.wrapping_add(b)),
    ("sub", |a, b, _| a.wrapping_sub(b)),
    ("and", |a, b, _| a & b),
    ("or", |a, b, _| a | b),
    ("xor", |a, b, _| a ^ b),
    ("min", |a, b, bits| std::cmp::min_by_key(a, b, |&x| ranchero_ir::sign_extend(x, bits))),
    ("max", |a, b, bits| std::cmp::max_by_key(a, b, |&x| ranchero_ir::sign_extend(x, bits))),
    ("umin", |a, b, _| a.min(b)),
    ("umax", |a, b, _| a.max(b)),
    ("uinc_wrap", |a, b, _| if a >= b { 0 } else { a + 1 }),
    ("udec_wrap", |a, b, _| if a == 0 || a > b { b } else { a - 1 }),
    // It finds what it expects in all lanes.
    ("cmpxchg", |_, b, _| b),
    // Of the input's bits as small floats.
    ("fadd", |a, b, _| (f32::from(a as u8) + f32::from(b as u8)).to_bits().into()),
];

/// Each atomic, once with its result read and once without.
fn atomics(space: u8, kind @ (ty, bytes, _): (&str, usize, &str), operations: &[(&str, Update)]) -> Probe {
    let mut probe = Probe::new(format!("atomics on {ty} in address space {space}"));
    let (pointer, base) = probe.arena(space);
    for (number, (&(name, update), is_read)) in operations.iter().flat_map(|it| [(it, true), (it, false)]).enumerate() {
        let (shape, at) = (SHAPES[5 + number / 2 % 3], number * 2 * STRIDE);
        let (address, hidden) =
            (probe.address((&pointer, &base), shape), probe.hidden_address((&pointer, &base), shape));
        let [old, data] = [at, at + 16].map(|at| probe.operand(if name == "fadd" { "i8" } else { ty }, at, false));
        let [old, data] =
            [old, data].map(|it| if name == "fadd" { probe.value(format!("uitofp i8 {it} to float")) } else { it });
        probe.line(format!("store volatile {ty} {old}, {pointer} {hidden}"));
        let result = probe.value(match name {
            "cmpxchg" => format!("cmpxchg {pointer} {address}, {ty} {old}, {ty} {data} monotonic monotonic"),
            _ => format!("atomicrmw {name} {pointer} {address}, {ty} {data} monotonic"),
        });
        let given = |lane: usize, at: usize| number_at(at + lane * STRIDE, bytes);
        if is_read {
            let result =
                if name == "cmpxchg" { probe.value(format!("extractvalue {{{ty}, i1}} {result}, 0")) } else { result };
            let old = |lane| if name == "fadd" { update(given(lane, at), 0, 32) } else { given(lane, at) };
            probe.expect(kind, &result, |lane| old(lane).to_le_bytes().to_vec());
        }
        let new = probe.value(format!("load volatile {ty}, {pointer} {hidden}"));
        probe.expect(kind, &new, |lane| {
            update(given(lane, at), given(lane, at + 16), 8 * bytes as u32).to_le_bytes().to_vec()
        });
    }
    probe
}

/// Loads, stores and atomics through a descriptor, with each part of the address in play.
fn buffers(kind @ (ty, bytes, widening): (&str, usize, &str), suffix: &str) -> Probe {
    let mut probe = Probe::new(format!("{widening} {ty} in a buffer").trim().to_owned());
    let descriptor = |probe: &mut Probe, base: &str, stride: usize| {
        let address = probe.value(format!("ptrtoint {GLOBAL} {base} to i64"));
        let strided = probe.value(format!("or i64 {address}, {}", stride << 48));
        let words = probe.value(format!(
            "insertelement <2 x i64> <i64 0, i64 {}>, i64 {strided}, i32 0",
            0x2_7fac_u64 << 32 | INPUT_BYTES as u64
        ));
        probe.value(format!("bitcast <2 x i64> {words} to <4 x i32>"))
    };
    let scaled = probe.value(format!("mul nuw i32 %lane, {STRIDE}"));
    let scalar = probe.value(format!("mul i32 %one, {STRIDE}"));
    for (family, constant, is_per_lane) in
        [("raw", 16, true), ("raw", 4160, true), ("raw", 4160, false), ("struct", 16, false)]
    {
        let stride = if family == "struct" { STRIDE } else { 0 };
        let (from, to) = (descriptor(&mut probe, "%in", stride), descriptor(&mut probe, "%work", stride));
        let offset =
            if is_per_lane { probe.value(format!("add nuw i32 {scaled}, {constant}")) } else { constant.to_string() };
        let place = |resource| {
            let index = (family == "struct").then_some(("i32", "%lane"));
            [("<4 x i32>", resource)]
                .into_iter()
                .chain(index)
                .chain([("i32", &*offset), ("i32", &*scalar), ("i32", "0")])
                .collect::<Vec<_>>()
        };
        let shape =
            Shape(if is_per_lane || stride != 0 { Index::Lane } else { Index::None }, (constant + STRIDE) as i64);
        let value = probe.call(ty, &format!("{family}.buffer.load.{suffix}"), &place(&*from));
        probe.expect(kind, &value, |lane| input(shape.offset(lane), bytes));
        probe.call("void", &format!("{family}.buffer.store.{suffix}"), &[&[(ty, &*value)], &place(&*to)[..]].concat());
        let times = if ty == "i32" && shape.0 == Index::Lane { 2 } else { 1 };
        if times == 2 {
            let name = format!("{family}.buffer.atomic");
            let old = probe.call(
                ty,
                &format!("{name}.cmpswap.i32"),
                &[&[(ty, &*value), (ty, &*value)], &place(&*to)[..]].concat(),
            );
            probe.call(ty, &format!("{name}.add.i32"), &[&[(ty, &*old)], &place(&*to)[..]].concat());
        }
        let back = probe.call(ty, &format!("{family}.buffer.load.{suffix}"), &place(&*to));
        probe.expect(kind, &back, |lane| match times {
            1 => input(shape.offset(lane), bytes),
            _ => (2 * number_at(shape.offset(lane), bytes)).to_le_bytes().to_vec(),
        });
        if family == "raw" && bytes >= 4 {
            let value = probe.call(
                ty,
                &format!("s.buffer.load.{suffix}"),
                &[("<4 x i32>", &from), ("i32", &offset), ("i32", "0")],
            );
            probe.expect(kind, &value, |lane| input(shape.offset(lane) - STRIDE, bytes));
        }
    }
    probe
}

pub(super) fn all() -> Vec<Probe> {
    let mut probes = vec![small_array(["%lane", "%hidden_lane"]), small_array(["%hidden_lane", "%lane"])];
    probes.extend(TYPES[..4].iter().map(|&kind| Probe { is_unoptimized: true, ..constants(4, kind) }));
    for kind in TYPES {
        probes.extend([1, 4].map(|space| constants(space, kind)));
        probes.extend([0, 1, 3, 5].into_iter().filter(|_| kind.1 <= 16).map(|space| round_trips(space, kind)));
    }
    for kind in [TYPES[4], TYPES[5]] {
        probes.extend([24, 4096].map(|distance| pairs(kind, distance)));
        probes.extend([0, 1, 3].map(|space| atomics(space, kind, &ATOMICS[..13])));
    }
    probes.push(atomics(3, ("float", 4, ""), &ATOMICS[13..]));
    probes.extend(
        TYPES
            .into_iter()
            .zip(["i8", "i8", "i16", "i16", "i32", "i64", "v3i32", "v4i32"])
            .map(|(kind, suffix)| buffers(kind, suffix)),
    );
    probes
}
