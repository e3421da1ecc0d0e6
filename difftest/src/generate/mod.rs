//! Makes a random program from a seed. It ends, has no race, and reads and writes only where it may.
//!
//! Each program gets a few of the features and types, not all: that finds faults which another feature would hide.

mod assembly;
mod atomics;
mod buffers;
mod calls;
mod floats;
mod integers;
mod lanes;
mod memory;
mod statements;
mod values;

use crate::program::{Frame, INPUT_PART_BYTES, Program};
use fastrand::Rng;
use ranchero_ir::meaning::from_f64;
use ranchero_ir::{AddressSpace, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    NarrowIntegers,
    LongIntegers,
    OddIntegers,
    Floats,
    Halves,
    BrainFloats,
    Doubles,
    Vectors,
    Division,
    Branches,
    Loops,
    Irreducible,
    GlobalMemory,
    LocalMemory,
    PrivateMemory,
    FlatMemory,
    Atomics,
    Barriers,
    CrossLane,
    /// DPP, `ds_bpermute` and `v_perm`, which came with gfx8.
    LaneMoves,
    WholeWave,
    Calls,
    IndirectCalls,
    Recursion,
    Aggregates,
    /// Buffer intrinsics and buffer fat pointers.
    Buffers,
    Assembly,
    /// GCN's own arithmetic intrinsics.
    Intrinsics,
    AliasMetadata,
    DynamicStack,
    /// The size of the group, from the dispatch packet.
    Dispatch,
    /// Poison that is never chosen, and `unreachable` that is never reached.
    Poison,
    Pressure,
    /// With `Pressure`, every variable is large, so that R600 spills too.
    Bulk,
    /// Groups of one work-item, so that the addresses of its regions are uniform.
    Solitude,
}

/// How widely a value is the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sameness {
    /// In the whole group, whatever the control flow.
    Certain,
    /// Made of uniform values, though divergent control flow may still set lanes apart.
    Likely,
    Any,
}

#[derive(Clone, Copy)]
struct Variable {
    ty: Type,
    sameness: Sameness,
    /// Only a loop sets it, so it is small.
    is_counter: bool,
}

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    loop_depth: usize,
    /// The whole group comes here together.
    is_converged: bool,
    /// It is plain which lanes come here together.
    is_structured: bool,
    /// The loops around it must be run by the whole group in step.
    must_stay: bool,
}

struct Generator {
    random: Rng,
    features: Vec<Feature>,
    /// The scalar types of this program.
    scalars: Vec<Type>,
    /// No type is larger.
    most_bits: u32,
    program: Program,
    variables: Vec<Variable>,
    /// The most that the expression being made may differ between lanes.
    sameness: Sameness,
    place: Place,
    is_kernel: bool,
    /// The statements that the function may still get.
    budget: u32,
}

pub fn generate(seed: u64, is_r600: bool, left_out: &[Feature]) -> Program {
    use Feature::*;
    let mut random = Rng::with_seed(seed);
    let only_gcn = [FlatMemory, CrossLane, IndirectCalls, Recursion, Buffers, Assembly, Intrinsics, DynamicStack];
    let unavailable: &[Feature] = if is_r600 { &only_gcn } else { &[] };
    let share = random.u32(20..75);
    let mut features = <Feature as clap::ValueEnum>::value_variants().to_vec();
    features.retain(|&feature| {
        random.u32(..100)
            < if matches!(feature, Pressure | Bulk | Solitude | BrainFloats | DynamicStack) { 12 } else { share }
    });
    features.retain(|feature| !left_out.contains(feature) && !unavailable.contains(feature));
    let sizes: &[u32] =
        if features.contains(&CrossLane) { &[5, 20, 64, 64, 64, 70] } else { &[3, 4, 5, 6, 7, 8, 9, 12, 17, 35, 66] };
    let size = if features.contains(&Solitude) { 1 } else { sizes[random.usize(..sizes.len())] };
    let program = Program {
        functions: Vec::new(),
        is_r600,
        flushes_denormals: is_r600 || random.u8(..4) == 0,
        flushes_other_denormals: if is_r600 { features.contains(&Doubles) } else { random.u8(..12) == 0 },
        frame: match random.u8(..10) {
            choice if features.contains(&DynamicStack) => Frame::Dynamic(if choice < 5 { "%u0" } else { "%item" }),
            0 => Frame::Far(if is_r600 { 448 } else { 4064 }),
            _ => Frame::Exact,
        },
        group_shape: match random.u8(..8) {
            0 if size % 2 == 0 => [size / 2, 2, 1],
            1 if size % 4 == 0 => [2, size / 4, 2],
            _ => [size, 1, 1],
        },
        group_count: 1 + u32::from(random.u8(..6) == 0 || features.contains(&Solitude)),
        result_bytes: 0,
        input: Vec::new(),
        table: (0..256).map(|_| random.u8(..)).collect(),
        arguments: Vec::new(),
    };
    let place = Place { depth: 0, loop_depth: 0, is_converged: true, is_structured: true, must_stay: false };
    let (scalars, variables, sameness) = (Vec::new(), Vec::new(), Sameness::Any);
    let most_bits = if random.u8(..8) == 0 { 512 } else { 256 };
    let mut generator = Generator {
        random,
        features,
        scalars,
        most_bits,
        program,
        variables,
        sameness,
        place,
        is_kernel: false,
        budget: 0,
    };
    generator.choose_scalars();
    generator.fill_input();
    let callees = if generator.has(Calls) { generator.random.u32(1..4) } else { 0 };
    for index in 0..=callees {
        generator.is_kernel = index == callees;
        generator.place = Place {
            is_converged: generator.is_kernel,
            is_structured: generator.is_kernel || generator.has(CrossLane),
            ..place
        };
        let function = generator.function();
        generator.program.functions.push(function);
    }
    generator.program
}

impl Generator {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn is_flushed(&self, ty: Type) -> bool {
        match ty.element() {
            Type::F32 => self.program.flushes_denormals,
            Type::F16 | Type::F64 => self.program.flushes_other_denormals,
            _ => false,
        }
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn choose_scalars(&mut self) {
        let odd = [2, 3, 7, 12, 17, 24, 31, 33, 40, 48, 63, 65, 96, 127, 128, 128].map(Type::int);
        let groups = [
            (Feature::NarrowIntegers, vec![Type::I8, Type::I16]),
            (Feature::LongIntegers, vec![Type::I64, Type::I64]),
            (Feature::OddIntegers, vec![self.pick(&odd), self.pick(&odd)]),
            (Feature::Floats, vec![Type::F32, Type::F32]),
            (Feature::Halves, vec![Type::F16, Type::F16]),
            (Feature::BrainFloats, if self.program.flushes_denormals { Vec::new() } else { vec![Type::BF16; 2] }),
            (Feature::Doubles, vec![Type::F64]),
        ];
        let chosen = groups.into_iter().filter(|(feature, _)| self.has(*feature)).flat_map(|(_, types)| types);
        self.scalars = [Type::I32, Type::I32, Type::I1].into_iter().chain(chosen).collect();
    }

    fn fill_input(&mut self) {
        for ty in [Type::I32, Type::F16, Type::F32, Type::F64] {
            for _ in 0..INPUT_PART_BYTES / ty.bytes() {
                let bits = self.scalar_bits(ty).to_le_bytes();
                self.program.input.extend(&bits[..ty.bytes() as usize]);
            }
        }
    }

    /// Mostly the values at which something changes.
    fn scalar_bits(&mut self, ty: Type) -> u128 {
        if ty.is_float() {
            const SPECIAL: [f64; 14] =
                [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 1.5, 255.0, 0.1, 65504.0];
            let is_exact = !self.is_flushed(ty);
            let value = match self.random.u32(..100) {
                0 => self.pick(&[f64::INFINITY, f64::NEG_INFINITY, f64::NAN]),
                1 | 2 if is_exact => return self.random.u128(1..1024),
                3..=6 => {
                    (self.random.f64() - 0.5) * 2f64.powi(self.random.i32(-12..if ty == Type::F16 { 16 } else { 70 }))
                }
                7..=39 => self.pick(&SPECIAL),
                40..=59 => f64::from(self.random.i32(-40..40)) / 2.0,
                _ => (self.random.f64() - 0.5) * 20.0,
            };
            return from_f64(ty, value).into();
        }
        let shift = self.random.u32(..ty.bits());
        let bits = match self.random.u8(..12) {
            0..=2 => self.random.i128(-17..70) as u128,
            3 => 1 << shift,
            4 => (1 << shift) - 1,
            5 => u128::MAX << shift,
            6 => (1u128 << (ty.bits() - 1)).wrapping_sub(self.random.u128(..2)),
            7 => self.pick(&[0, 1, 0xff, 0xff00, 0xffff, 0xff_0000, 0xff_ffff, 0xffff_0000, 0xffff_ffff, 0x3f80_0000]),
            8 => self.random.u128(..) >> (127 - shift),
            _ => self.random.u128(..),
        };
        bits & u128::MAX >> (128 - ty.bits())
    }

    fn scalar_type(&mut self, accepts: impl Fn(Type) -> bool) -> Option<Type> {
        let fitting: Vec<Type> = self.scalars.iter().copied().filter(|&ty| accepts(ty)).collect();
        (!fitting.is_empty()).then(|| self.pick(&fitting))
    }

    fn any_type(&mut self) -> Type {
        let (scalar, lanes) =
            (self.scalar_type(|_| true).unwrap_or(Type::I32), self.pick(&[1, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5, 8, 16]));
        let is_vector = self.has(Feature::Vectors) && scalar.bits() * lanes <= self.most_bits && self.one_in(3);
        if is_vector { scalar.vector(lanes) } else { scalar }
    }

    fn pointer(&self, space: AddressSpace) -> Type {
        let is_short = self.program.is_r600 || matches!(space, AddressSpace::LOCAL | AddressSpace::PRIVATE);
        Type::pointer(
            space,
            if space == buffers::FAT {
                160
            } else if is_short {
                32
            } else {
                64
            },
        )
    }
}
