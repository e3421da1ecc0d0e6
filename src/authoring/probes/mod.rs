//! Small kernels whose results are known, which between them reach each kind of memory access, atomic and lane
//! operation in each address mode. Running them is the test of the rules that have effects.

mod intrinsics;
mod memory;
mod shaders;

use ranchero_simulator::LaunchFile;
use std::fmt::Write;
use std::sync::OnceLock;

const LANES: usize = 4;
/// Each lane has this many bytes of each result, and of each input value.
const STRIDE: usize = 64;
const INPUT_BYTES: usize = 9 << 10;

/// A module whose kernel `@k` takes the input, the results, memory to work in, and a zero that it cannot foresee.
#[derive(Default)]
struct Probe {
    name: String,
    declarations: String,
    body: String,
    /// The results' bytes, where they matter.
    expected: Vec<Option<u8>>,
    count: usize,
    /// It also takes an image and a sampler.
    has_image: bool,
    /// An optional pass would take away what it is meant to reach.
    is_unoptimized: bool,
}

fn input(at: usize, bytes: usize) -> Vec<u8> {
    (at..at + bytes).map(|index| ((index as u32 + 1).wrapping_mul(0x9e37_79b1) >> 19) as u8).collect()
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
        Probe { name, ..Probe::default() }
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

    /// The same memory, by a pointer whose origin cannot be traced.
    fn in_space(&mut self, base: &str, space: u8) -> String {
        let (address, zero) =
            (self.value(format!("ptrtoint {GLOBAL} {base} to i64")), self.value("zext i32 %zero to i64".into()));
        let hidden = self.value(format!("xor i64 {address}, {zero}"));
        self.value(format!("inttoptr i64 {hidden} to ptr addrspace({space})"))
    }

    /// The pointer type and the start of the memory to work in.
    fn arena(&mut self, space: u8) -> (String, String) {
        let base = match space {
            0 => self.in_space("%work", 0),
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

    fn module(&self, is_r600: bool) -> String {
        let image = if self.has_image { ", ptr addrspace(4) %image, ptr addrspace(4) %sampler" } else { "" };
        let lane = if is_r600 { "r600.read.tidig.x" } else { "amdgcn.workitem.id.x" };
        format!(
            "{}declare i32 @llvm.{lane}()\n\
             define amdgpu_kernel void @k({GLOBAL} noalias readonly %in, {GLOBAL} noalias %out, {GLOBAL} noalias %work, i32 %zero{image}) {{\n  \
             %lane = call i32 @llvm.{lane}()\n  %signed = sub i32 %lane, 2\n  %next = add i32 %zero, 1\n  %one = and i32 %next, 255\n  \
             %hidden_zero = and i32 %lane, %zero\n  %hidden_lane = xor i32 %lane, %zero\n{}  ret void\n}}\n",
            self.declarations, self.body
        )
    }

    fn launch(&self) -> String {
        let (input, count) = (input(0, INPUT_BYTES), self.expected.len());
        let mut arguments = serde_json::json!([
            {"buffer": "u8", "count": INPUT_BYTES, "data": input},
            {"buffer": "u8", "count": count, "expect": self.expected},
            {"buffer": "u8", "count": INPUT_BYTES},
            {"value": "u32", "data": [0]},
        ]);
        if let Some(arguments) = arguments.as_array_mut().filter(|_| self.has_image) {
            let texels: Vec<u64> = (0..4 * LANES).map(|index| number_at(4 * index, 4)).collect();
            arguments.push(serde_json::json!({"buffer": "u32", "data": texels, "image": {"width": LANES}}));
            arguments.push(serde_json::json!({"sampler": {}}));
        }
        let grid = [LANES, 1, 1];
        serde_json::json!({"launches": [{"name": self.name, "kernel": "k", "dimensions": 1, "global": grid, "local": grid, "args": arguments}]}).to_string()
    }
}

fn number_at(at: usize, bytes: usize) -> u64 {
    input(at, bytes).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A probe, ready to compile and launch.
pub struct Case {
    pub name: String,
    pub module: String,
    pub launches: LaunchFile,
    pub is_unoptimized: bool,
    /// Where the processor's usual one will not do.
    pub triple: Option<&'static str>,
    pub exports: Exports,
}

/// What a shader must export in its first lane. `None` is for a pixel that is killed.
type Exports = &'static [(&'static str, Option<u32>)];

/// Some use what a processor lacks, and do not compile there.
pub fn all(is_r600: bool) -> &'static [Case] {
    static BY_FAMILY: [OnceLock<Vec<Case>>; 2] = [OnceLock::new(), OnceLock::new()];
    let case = |probe: Probe| {
        let (module, launches) = (probe.module(is_r600), LaunchFile::parse(&probe.launch()).ok()?);
        Some(Case {
            module,
            launches,
            name: probe.name,
            is_unoptimized: probe.is_unoptimized,
            triple: None,
            exports: &[],
        })
    };
    BY_FAMILY[usize::from(is_r600)].get_or_init(|| {
        let kernels = memory::all().into_iter().chain(intrinsics::kernels(is_r600));
        kernels.filter_map(case).chain(if is_r600 { shaders::for_r600() } else { shaders::for_gcn() }).collect()
    })
}
