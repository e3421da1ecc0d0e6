//! Evaluates an opcode's formula on all lanes, a term at a time.

use ranchero_gcn_isa::Opcode;
use ranchero_ir::meaning::{Formula, Term, execute};
use ranchero_ir::{FloatMode, Op, Type};
use std::sync::OnceLock;

pub const LANE_COUNT: usize = 64;
pub type Lanes = [u64; LANE_COUNT];

/// The input that is the number of the lane.
pub const LANE: usize = 6;
const INPUT_COUNT: usize = 7;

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
        I32 I32: ADD SUB MUL UMULHI UMUL24 AND OR XOR SHL LSHR ASHR FSHR UBFE SELECT;
        I64 I64: ADD MUL AND OR XOR SHL LSHR;
        I1 I32: EQ NE ULT ULE SLT SLE;
        I1 I1: SELECT;
        I1 I64: NE ULT;
        I32 I1: ZEXT;
        I64 I32: ZEXT;
        F32 F32: FADD FSUB FMUL FMA FMAD_FTZ;
        I1 F32: FOLT;
    }
}

impl Plan {
    pub fn of(opcode: Opcode, is_clamped: bool) -> Option<&'static Plan> {
        static PLANS: [[OnceLock<Option<Box<Plan>>>; 2]; Opcode::COUNT] = [const { [const { OnceLock::new() }; 2] }; _];
        let plan = &PLANS[usize::from(opcode.0)][usize::from(is_clamped)];
        plan.get_or_init(|| opcode.formula(is_clamped).map(Plan::new).map(Box::new)).as_deref()
    }

    fn new(formula: Formula) -> Plan {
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
        for (index, task) in self.tasks.iter().enumerate() {
            let (earlier, later) = terms.split_at_mut(INPUT_COUNT + index);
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
