//! Small kernels whose results are known, which between them reach each kind of memory access, atomic and lane
//! operation in each address mode. Running them is the test of the rules that have effects.

use std::fmt::Write;

pub const LANES: usize = 4;
/// Each lane has this many bytes of each result, and of each input value.
const STRIDE: usize = 64;
const INPUT_BYTES: usize = 9 << 10;

/// A module whose kernel `@k` takes the input, the results, memory to work in, and a zero that it cannot foresee.
pub struct Probe {
    pub name: String,
    declarations: String,
    body: String,
    /// The results' bytes, where they matter.
    expected: Vec<Option<u8>>,
    count: usize,
}

fn input(at: usize, bytes: usize) -> Vec<u8> {
    (at..at + bytes).map(|index| ((index as u32 + 1).wrapping_mul(0x9e37_79b1) >> 19) as u8).collect()
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// An address: its base, 64 bytes times an index, and a constant.
#[derive(Clone, Copy)]
struct Shape(Index, i64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    None,
    Uniform,
    Lane,
    /// The lane's number less two, widened with its sign.
    SignedLane,
}

impl Shape {
    fn offset(self, lane: usize) -> usize {
        (self.1 + STRIDE as i64 * [0, 1, lane as i64, lane as i64 - 2][self.0 as usize]) as usize
    }

    /// All lanes write the same where they share an address.
    fn writer(self, lane: usize) -> usize {
        if matches!(self.0, Index::None | Index::Uniform) { 0 } else { lane }
    }
}

const SHAPES: [Shape; 9] = [
    Shape(Index::None, 0),
    Shape(Index::None, 128),
    Shape(Index::None, 8256),
    Shape(Index::Uniform, 64),
    Shape(Index::Lane, 0),
    Shape(Index::Lane, 192),
    Shape(Index::Lane, 4160),
    Shape(Index::SignedLane, 256),
    Shape(Index::SignedLane, 8256),
];

/// Each with its bytes, and how it is widened to `i32` if it is narrow.
const TYPES: [(&str, usize, &str); 10] = [
    ("i8", 1, "zext"),
    ("i8", 1, "sext"),
    ("i16", 2, "zext"),
    ("i16", 2, "sext"),
    ("i32", 4, ""),
    ("i64", 8, ""),
    ("<3 x i32>", 12, ""),
    ("<4 x i32>", 16, ""),
    ("<8 x i32>", 32, ""),
    ("<16 x i32>", 64, ""),
];

const GLOBAL: &str = "ptr addrspace(1)";

impl Probe {
    fn new(name: String) -> Probe {
        Probe { name, declarations: String::new(), body: String::new(), expected: Vec::new(), count: 0 }
    }

    fn line(&mut self, text: String) {
        _ = writeln!(self.body, "  {text}");
    }

    fn value(&mut self, text: String) -> String {
        self.count += 1;
        self.line(format!("%v{} = {text}", self.count));
        format!("%v{}", self.count)
    }

    fn call(&mut self, ty: &str, name: &str, args: &[(&str, &str)]) -> String {
        let types = args.iter().map(|arg| arg.0).collect::<Vec<_>>().join(", ");
        let declaration = format!("declare {ty} @llvm.amdgcn.{name}({types})\n");
        if !self.declarations.contains(&declaration) {
            self.declarations += &declaration;
        }
        let args = args.iter().map(|(ty, value)| format!("{ty} {value}")).collect::<Vec<_>>().join(", ");
        let call = format!("call {ty} @llvm.amdgcn.{name}({args})");
        if ty != "void" {
            return self.value(call);
        }
        self.line(call);
        String::new()
    }

    /// The pointer type and the start of the memory to work in.
    fn arena(&mut self, space: u8) -> (String, String) {
        let base = match space {
            0 => self.value(format!("addrspacecast {GLOBAL} %work to ptr")),
            3 => {
                self.declarations +=
                    &format!("@local = internal addrspace(3) global [{INPUT_BYTES} x i8] undef, align 64\n");
                "@local".to_owned()
            }
            5 => self.value(format!("alloca [{INPUT_BYTES} x i8], align 16, addrspace(5)")),
            _ => "%work".to_owned(),
        };
        (format!("ptr addrspace({space})"), base)
    }

    fn address(&mut self, (pointer, base): (&str, &str), Shape(index, constant): Shape) -> String {
        let index = ["i32 0", "i32 %one", "i32 %lane", "i32 %signed"][index as usize];
        let indexed = self.value(format!("getelementptr inbounds [{STRIDE} x i8], {pointer} {base}, {index}"));
        self.value(format!("getelementptr inbounds i8, {pointer} {indexed}, i32 {constant}"))
    }

    /// The same address, in a form of which no part can be folded into an instruction.
    fn hidden_address(&mut self, (pointer, base): (&str, &str), Shape(index, constant): Shape) -> String {
        let scaled = self.value(format!("mul i32 {}, {STRIDE}", ["0", "%one", "%lane", "%signed"][index as usize]));
        let offset = self.value(format!("add i32 {scaled}, {constant}"));
        let hidden = self.value(format!("xor i32 {offset}, %hidden_zero"));
        self.value(format!("getelementptr i8, {pointer} {base}, i32 {hidden}"))
    }

    /// The input's value at `at` for the first lane, and for the others those after it, or the same.
    fn operand(&mut self, ty: &str, at: usize, is_shared: bool) -> String {
        let address =
            self.address((GLOBAL, "%in"), Shape(if is_shared { Index::None } else { Index::Lane }, at as i64));
        self.value(format!("load {ty}, {GLOBAL} {address}, align 16"))
    }

    fn expect(&mut self, (ty, bytes, widening): (&str, usize, &str), value: &str, wanted: impl Fn(usize) -> Vec<u8>) {
        let value = if widening.is_empty() {
            format!("{ty} {value}")
        } else {
            format!("i32 {}", self.value(format!("{widening} {ty} {value} to i32")))
        };
        let address = self.address((GLOBAL, "%out"), Shape(Index::Lane, self.expected.len() as i64));
        self.line(format!("store {value}, {GLOBAL} {address}, align 16"));
        for lane in 0..LANES {
            let (mut own, end) = (wanted(lane)[..bytes].to_vec(), self.expected.len() + STRIDE);
            own.resize(bytes.max(4), if widening == "sext" && own[bytes - 1] > 127 { 255 } else { 0 });
            self.expected.extend(own.into_iter().map(Some));
            self.expected.resize(end, None);
        }
    }

    fn expect_word(&mut self, value: &str, wanted: impl Fn(usize) -> u64) {
        self.expect(TYPES[4], value, |lane| wanted(lane).to_le_bytes().to_vec());
    }

    pub fn module(&self, is_r600: bool) -> String {
        let lane = if is_r600 { "r600.read.tidig.x" } else { "amdgcn.workitem.id.x" };
        format!(
            "{}declare i32 @llvm.{lane}()\n\
             define amdgpu_kernel void @k({GLOBAL} noalias readonly %in, {GLOBAL} noalias %out, {GLOBAL} noalias %work, i32 %zero) {{\n  \
             %lane = call i32 @llvm.{lane}()\n  %signed = sub i32 %lane, 2\n  %next = add i32 %zero, 1\n  %one = and i32 %next, 255\n  \
             %hidden_zero = and i32 %lane, %zero\n{}  ret void\n}}\n",
            self.declarations, self.body
        )
    }

    pub fn launch(&self) -> String {
        let (input, count) = (input(0, INPUT_BYTES), self.expected.len());
        let arguments = serde_json::json!([
            {"buffer": "u8", "count": INPUT_BYTES, "data": input},
            {"buffer": "u8", "count": count, "expect": self.expected},
            {"buffer": "u8", "count": INPUT_BYTES},
            {"value": "u32", "data": [0]},
        ]);
        let grid = [LANES, 1, 1];
        serde_json::json!({"launches": [{"name": self.name, "kernel": "k", "dimensions": 1, "global": grid, "local": grid, "args": arguments}]}).to_string()
    }
}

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
    let base =
        if space == 1 { "%in".to_owned() } else { probe.value(format!("addrspacecast {GLOBAL} %in to {pointer}")) };
    for shape in SHAPES {
        let address = probe.address((&pointer, &base), shape);
        let value = probe.value(format!("load {ty}, {pointer} {address}, align 16"));
        probe.expect(kind, &value, |lane| input(shape.offset(lane), bytes));
    }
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

fn number_at(at: usize, bytes: usize) -> u64 {
    number(&input(at, bytes))
}

/// Each operation that moves values between lanes.
fn lane_operations() -> Vec<Probe> {
    let word = |lane: usize| number_at(lane * STRIDE, 4);
    let one = |name: &str, ty: &str, args: &[(&str, &str)], wanted: &dyn Fn(usize) -> u64| {
        let mut probe = Probe::new(name.to_owned());
        let own = probe.operand("i32", 0, false);
        probe.line(format!("%own = or i32 {own}, 0\n  %is_odd = trunc i32 %lane to i1\n  %other = xor i32 %lane, 1"));
        probe.line("%scaled = shl nuw i32 %other, 2\n  %after = add nuw i32 %hidden_zero, 8\n  %hidden_one = or i32 %hidden_zero, 1".into());
        let result = probe.call(ty, name, args);
        let result = if ty == "i64" { probe.value(format!("trunc i64 {result} to i32")) } else { result };
        probe.expect_word(&result, wanted);
        probe
    };
    let (own, int) = (("i32", "%own"), |value| ("i32", value));
    vec![
        one("readfirstlane.i32", "i32", &[own], &|_| word(0)),
        one("readfirstlane.i32", "i32", &[int("%one")], &|_| 1),
        one("readlane.i32", "i32", &[own, int("%one")], &|_| word(1)),
        one("readlane.i32", "i32", &[own, int("%hidden_one")], &|_| word(1)),
        one("writelane.i32", "i32", &[int("%one"), int("2"), own], &|lane| if lane == 2 { 1 } else { word(lane) }),
        one("ballot.i64", "i64", &[("i1", "%is_odd")], &|_| 0b1010),
        one("ballot.i32", "i32", &[("i1", "%is_odd")], &|_| 0b1010),
        one("mbcnt.lo", "i32", &[int("5"), int("%one")], &|lane| [1, 2, 2, 3][lane]),
        one("mbcnt.hi", "i32", &[int("5"), int("%one")], &|_| 1),
        one("ds.swizzle", "i32", &[own, int("32795")], &|lane| word(3 - lane)),
        one("ds.bpermute", "i32", &[int("%scaled"), own], &|lane| word(lane ^ 1)),
        one("ds.bpermute", "i32", &[int("%after"), own], &|_| word(2)),
        one("ds.permute", "i32", &[int("%scaled"), own], &|lane| word(lane ^ 1)),
        one(
            "update.dpp.i32",
            "i32",
            &[int("%lane"), own, int("273"), int("15"), int("15"), ("i1", "false")],
            &|lane| lane.checked_sub(1).map_or(0, word),
        ),
    ]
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

pub fn all() -> Vec<Probe> {
    let mut probes = lane_operations();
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
