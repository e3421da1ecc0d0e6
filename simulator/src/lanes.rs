//! A wave's lanes, in both families: evaluates an opcode's formula on all of them, a term at a time.

use ranchero_ir::meaning::{Formula, Term, execute};
use ranchero_ir::{FloatMode, Op, Type};

pub const LANE_COUNT: usize = 64;
pub type Lanes = [u64; LANE_COUNT];

/// On GCN, the input that is the number of the lane.
pub const LANE: usize = 6;

const GARBAGE_BITS: u32 = 0xfe00_0001;

/// Whether a dword may be what an undefined register or undefined memory starts as. One in 512 is.
pub fn looks_undefined(bits: u32) -> bool {
    bits & 0xff00_0001 == GARBAGE_BITS
}

/// What the ABI leaves undefined: as an address it is in no buffer, and as a float it is huge.
pub fn garbage(index: usize) -> u32 {
    GARBAGE_BITS | (index as u32).wrapping_mul(0x9e37_79b9) >> 8
}

pub fn fill_with_garbage(bytes: &mut [u8]) {
    for (index, word) in bytes.chunks_mut(4).enumerate() {
        word.copy_from_slice(&garbage(index).to_le_bytes()[..word.len()]);
    }
}

#[inline]
pub fn each_lane(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANE_COUNT);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Clone, Copy)]
struct Operation {
    op: Op,
    ty: Type,
    operand: Type,
    operands: [usize; 4],
}

type Loop = fn(&Operation, &[Lanes], &mut [u64], FloatMode);

enum Task {
    Fill(u64),
    Apply(Loop, Operation),
}

/// A formula, with a loop chosen for each term.
pub struct Plan {
    pub formula: Formula,
    /// For the terms after the inputs.
    tasks: Vec<Task>,
    pub uses_lane: bool,
    pub rounds: bool,
    pub is_min_or_max: bool,
}

#[inline(always)]
fn apply(Operation { op, ty, operand, operands }: Operation, terms: &[Lanes], results: &mut [u64], mode: FloatMode) {
    let (a, b, c, d) = (&terms[operands[0]], &terms[operands[1]], &terms[operands[2]], &terms[operands[3]]);
    let count = results.len().min(LANE_COUNT);
    let mut lane = 0;
    while lane < count {
        results[lane] = execute(op, ty, operand, [a[lane], b[lane], c[lane], d[lane]], mode).unwrap_or(0);
        lane += 1;
    }
}

/// The common operations get loops of their own, compiled from the same meanings.
fn choose_loop(operation: &Operation) -> Loop {
    macro_rules! loops {
        ($($ty:ident $operand:ident: $($op:ident)*;)*) => {
            match (operation.op, operation.ty, operation.operand) {
                $($((Op::$op, Type::$ty, Type::$operand) => |operation, terms, results, mode| {
                    let known = Operation { op: Op::$op, ty: Type::$ty, operand: Type::$operand, ..*operation };
                    apply(known, terms, results, mode)
                },)*)*
                _ => |operation, terms, results, mode| apply(*operation, terms, results, mode),
            }
        };
    }
    loops! {
        I32 I32: ADD SUB MUL UMULHI UMUL24 AND OR XOR SHL LSHR ASHR FSHR UBFE SBFE SMULHI SELECT;
        I64 I64: ADD MUL AND OR XOR SHL LSHR;
        I1 I32: EQ NE ULT ULE SLT SLE;
        I1 I1: SELECT;
        I1 I64: NE ULT;
        I32 I1: ZEXT SEXT;
        I64 I32: ZEXT;
        F32 F32: FADD FSUB FMUL FMA FMAD_FTZ SELECT;
        I1 F32: FOLT;
    }
}

impl Plan {
    pub fn new(formula: Formula) -> Plan {
        let task = |&(term, ty): &(Term, Type)| match term {
            Term::Input(_) => None,
            Term::Constant(bits) => Some(Task::Fill(bits)),
            Term::Apply { op, operands, .. } => {
                let operation = Operation { op, ty, operand: formula.operand_type(op, &operands), operands };
                Some(Task::Apply(choose_loop(&operation), operation))
            }
        };
        let tasks: Vec<_> = formula.terms.iter().filter_map(task).collect();
        let any = |test: fn(&Operation) -> bool| {
            tasks.iter().any(|task| matches!(task, Task::Apply(_, operation) if test(operation)))
        };
        Plan {
            uses_lane: any(|operation| operation.operands.contains(&LANE)),
            rounds: any(|operation| operation.ty.is_float()),
            is_min_or_max: any(|operation| matches!(operation.op, Op::MINNUM | Op::MAXNUM | Op::FMED3)),
            formula,
            tasks,
        }
    }

    /// Makes room for its terms, so that the inputs can be set.
    #[inline]
    pub fn reserve(&self, terms: &mut Vec<Lanes>) {
        if terms.len() < self.formula.terms.len() {
            terms.resize(self.formula.terms.len(), [0; LANE_COUNT]);
        }
    }

    #[inline]
    pub fn input_type(&self, index: usize) -> Type {
        self.formula.terms[index].1
    }

    /// Computes the first `count` lanes of every term from the inputs.
    #[inline]
    pub fn run(&self, terms: &mut [Lanes], count: usize, mode: FloatMode) {
        for (index, task) in (self.formula.terms.len() - self.tasks.len()..).zip(&self.tasks) {
            let (earlier, later) = terms.split_at_mut(index);
            match task {
                Task::Fill(bits) => later[0][..count].fill(*bits),
                Task::Apply(run, operation) => run(operation, earlier, &mut later[0][..count], mode),
            }
        }
    }

    /// Runs it on one lane, whose inputs are given in order, and gives the results.
    #[inline]
    pub fn run_once<'a>(
        &'a self,
        terms: &'a mut Vec<Lanes>,
        inputs: &[u64],
        mode: FloatMode,
    ) -> impl Iterator<Item = u64> + 'a {
        self.reserve(terms);
        for (index, bits) in inputs.iter().enumerate() {
            terms[index][0] = bits & self.input_type(index).mask();
        }
        self.run(terms, 1, mode);
        self.formula.results.iter().map(|&index| terms[index][0])
    }
}
