//! An estimate of how many registers are live at each place, before instructions are selected. Each value counts
//! from its definition to its last use in the layout, which keeps each loop's blocks together.

use super::loops::{Loop, Loops};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Function, Op, Type, Value};

/// Whether all lanes agree on a value. A target without scalar registers says that they never do.
pub type IsUniform<'a> = &'a dyn Fn(Value) -> bool;

/// Dwords in scalar and in vector registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers {
    pub scalar: i32,
    pub vector: i32,
}

impl std::ops::Add for Registers {
    type Output = Registers;

    fn add(self, other: Registers) -> Registers {
        Registers { scalar: self.scalar + other.scalar, vector: self.vector + other.vector }
    }
}

impl std::ops::Sub for Registers {
    type Output = Registers;

    fn sub(self, other: Registers) -> Registers {
        Registers { scalar: self.scalar - other.scalar, vector: self.vector - other.vector }
    }
}

impl Registers {
    pub fn max(self, other: Registers) -> Registers {
        Registers { scalar: self.scalar.max(other.scalar), vector: self.vector.max(other.vector) }
    }
}

/// Whether the operation only renames registers, or becomes a modifier of its user.
pub fn is_free(op: Op) -> bool {
    matches!(op, Op::BITCAST | Op::TRUNC | Op::HIGH | Op::PAIR | Op::EXTRACT | Op::BUILD | Op::PROJECT)
        || matches!(op, Op::FREEZE | Op::ANYEXT | Op::FNEG | Op::FABS)
}

pub struct Lifetimes {
    pub sizes: SecondaryMap<Value, Registers>,
    pub homes: SecondaryMap<Value, Block>,
    /// Times count instructions in the layout's order.
    pub ends: SecondaryMap<Value, u32>,
    pub block_starts: SecondaryMap<Block, u32>,
    pub loop_ends: SecondaryMap<Loop, u32>,
}

impl Lifetimes {
    pub fn new(func: &Function, loops: &Loops, is_uniform: IsUniform) -> Self {
        let mut this = Lifetimes {
            sizes: func.value_table(Registers::default()),
            homes: func.defining_blocks(),
            ends: func.value_table(0),
            block_starts: func.block_table(0),
            loop_ends: SecondaryMap::new(),
        };
        let mut now = 0;
        for &block in &func.layout {
            this.block_starts[block] = now;
            now += func[block].insts.len() as u32;
            loops.innermost(block).into_iter().for_each(|inner| this.loop_ends[inner] = now);
        }
        for (inner, data) in &loops.loops {
            data.parent
                .into_iter()
                .for_each(|outer| this.loop_ends[outer] = this.loop_ends[outer].max(this.loop_ends[inner]));
        }
        for &block in &func.layout {
            for (now, &value) in (this.block_starts[block]..).zip(&func[block].insts) {
                this.sizes[value] = this.size(func, value, is_uniform(value));
                let inst = &func[value];
                for (index, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| !func[**arg].op.is_floating()) {
                    let user = if inst.op == Op::PHI { func[block].predecessors[index] } else { block };
                    let mut end =
                        if inst.op == Op::PHI { this.block_starts[user] + func[user].insts.len() as u32 } else { now };
                    if this.homes[arg] != user {
                        // Looking through a few loops is enough for an estimate, and keeps deep nests linear.
                        let entered =
                            loops.around(user).take(8).take_while(|&around| !loops.contains(around, this.homes[arg]));
                        end = entered.last().map_or(end, |outermost| this.loop_ends[outermost]);
                    }
                    this.ends[arg] = this.ends[arg].max(end);
                }
            }
        }
        this
    }

    /// There is no scalar float arithmetic, so a uniform value computed from floats is in a vector register too.
    fn size(&self, func: &Function, value: Value, is_uniform: bool) -> Registers {
        let inst = &func[value];
        let dwords = inst.ty.dword_count() as i32;
        let computes_floats = inst.ty.is_float() && inst.op != Op::LOAD && !is_free(inst.op);
        if inst.ty == Type::I1 {
            Registers { scalar: 2, vector: 0 }
        } else if !is_uniform || computes_floats || inst.args.iter().any(|&arg| self.sizes[arg].vector > 0) {
            Registers { scalar: 0, vector: dwords }
        } else {
            Registers { scalar: dwords, vector: 0 }
        }
    }

    /// The most that are live at once in each block.
    pub fn peaks(&self, func: &Function) -> SecondaryMap<Block, Registers> {
        let mut released = vec![Registers::default(); func.insts().count() + 1];
        let (mut peaks, mut live) = (func.block_table(Registers::default()), Registers::default());
        for &block in &func.layout {
            for (now, &value) in (self.block_starts[block]..).zip(&func[block].insts) {
                live = live - released[now as usize];
                if self.ends[value] > now {
                    let end = &mut released[self.ends[value] as usize];
                    (live, *end) = (live + self.sizes[value], *end + self.sizes[value]);
                }
                peaks[block] = peaks[block].max(live);
            }
        }
        peaks
    }
}
