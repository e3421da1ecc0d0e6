//! Folds branches whose way is known, joins chains of blocks, skips empty blocks, and turns short conditionals
//! into selects, which are cheaper than changing the exec mask or starting a clause.

use crate::edit::{Replacements, apply_replacements, before_terminator};
use ranchero_ir::{Block, Builder, Function, Op, Value};

/// Finding an edge among a join's takes time, so the ends of huge switches are left alone.
const MOST_PREDECESSORS: usize = 256;

/// How much may run for lanes that do not need it, to save a branch.
#[derive(Clone, Copy)]
pub struct Speculation {
    /// In both arms together.
    pub instructions: u32,
    /// Dwords that need a select.
    pub selects: u32,
}

impl Speculation {
    /// Only conditionals with nothing in them.
    pub const NONE: Self = Speculation { instructions: 0, selects: 0 };
}

/// Switches are lowered already.
pub fn simplify_control_flow(func: &mut Function, speculation: Speculation) {
    if func.layout.len() == 1 {
        return;
    }
    if (0..func.layout.len()).fold(false, |has_folded, position| fold_branch(func, func.layout[position]) | has_folded)
    {
        func.reorder_blocks();
    }
    let mut replacements = Replacements::new();
    let mut has_changed = false;
    // Inner conditionals come later in the layout, and must go first.
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        has_changed |=
            convert_to_selects(func, block, speculation, &mut replacements) || empty_one_arm(func, block, speculation);
    }
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        while absorb_successor(func, block, &mut replacements) {
            has_changed = true;
        }
    }
    for position in 1..func.layout.len() {
        has_changed |= skip_if_empty(func, func.layout[position]);
    }
    if has_changed {
        func.reorder_blocks();
        apply_replacements(func, &replacements);
    }
}

fn end_with_jump(func: &mut Function, block: Block, target: Block) {
    let terminator = func.terminator(block);
    func[terminator].op = Op::JUMP;
    func[terminator].args.clear();
    func[block].successors = [target].into_iter().collect();
}

fn fold_branch(func: &mut Function, block: Block) -> bool {
    let [then, otherwise] = func[block].successors[..] else { return false };
    let condition = &func[func[func.terminator(block)].args[0]];
    let is_unreachable = |target: Block| func[func[target].insts[0]].op == Op::UNREACHABLE;
    let (taken, dropped) = match condition.op {
        Op::CONST if condition.imm != 0 => (then, otherwise),
        Op::CONST | Op::UNDEF => (otherwise, then),
        _ if is_unreachable(otherwise) => (then, otherwise),
        _ if is_unreachable(then) => (otherwise, then),
        _ => return false,
    };
    func.remove_predecessor(dropped, block);
    end_with_jump(func, block, taken);
    true
}

/// Appends the block's only successor to it, if nothing else leads there.
fn absorb_successor(func: &mut Function, block: Block, replacements: &mut Replacements) -> bool {
    let [next] = func[block].successors[..] else { return false };
    if func[next].predecessors.len() > 1 || next == block {
        return false;
    }
    let phi_count = func.phis(next).len();
    let absorbed = std::mem::take(&mut func[next]);
    for &phi in &absorbed.insts[..phi_count] {
        replacements[phi] = func[phi].args[0].into();
    }
    func[block].insts.pop();
    func[block].insts.extend_from_slice(&absorbed.insts[phi_count..]);
    absorbed.successors.iter().for_each(|&successor| func.replace_predecessor(successor, next, block));
    func[block].successors = absorbed.successors;
    true
}

/// Leads the one edge into a block that only jumps straight to where it goes.
fn skip_if_empty(func: &mut Function, block: Block) -> bool {
    let (&[from], &[to], 1) = (&func[block].predecessors[..], &func[block].successors[..], func[block].insts.len())
    else {
        return false;
    };
    if func[from].successors.contains(&to) || func[to].predecessors.len() > MOST_PREDECESSORS {
        return false;
    }
    func.replace_successor(from, block, to);
    func.replace_predecessor(to, block, from);
    func[block] = Default::default();
    true
}

/// A rough count of machine instructions, or `None` for what must not run unasked.
fn speculation_cost(func: &Function, value: Value) -> Option<u32> {
    let inst = &func[value];
    Some(match inst.op {
        Op::BITCAST | Op::TRUNC | Op::HIGH | Op::PAIR | Op::EXTRACT | Op::FREEZE | Op::FNEG | Op::FABS | Op::ANYEXT => {
            0
        }
        Op::UDIV | Op::SDIV | Op::UREM | Op::SREM | Op::FDIV | Op::FREM | Op::SQRT => 16,
        op if (Op::EXP..=Op::COS).contains(&op) => 16,
        op if op.is_pure() => inst.ty.dword_count().max(1),
        _ => return None,
    })
}

/// The cost of a block that only `head` leads to and that leads on to one block, with that block.
fn arm(func: &Function, block: Block, limit: u32) -> Option<(u32, Block)> {
    let ([_], &[join], [body @ .., _]) =
        (&func[block].predecessors[..], &func[block].successors[..], &func[block].insts[..])
    else {
        return None;
    };
    let add = |total: u32, &value: &Value| Some(total + speculation_cost(func, value)?).filter(|&total| total <= limit);
    Some((body.iter().try_fold(0, add)?, join))
}

fn convert_to_selects(func: &mut Function, head: Block, limits: Speculation, replacements: &mut Replacements) -> bool {
    let [then, otherwise] = func[head].successors[..] else { return false };
    let (join, sources) = match [then, otherwise].map(|block| arm(func, block, limits.instructions)) {
        [Some((a, join)), Some((b, other))] if join == other && a + b <= limits.instructions => {
            (join, [then, otherwise])
        }
        [Some((_, join)), _] if join == otherwise => (join, [then, head]),
        [_, Some((_, join))] if join == then => (join, [head, otherwise]),
        _ => return false,
    };
    if func[join].predecessors.len() > MOST_PREDECESSORS {
        return false;
    }
    let edges = sources.map(|source| func.predecessor_index(join, source));
    let operands = |func: &Function, phi: Value| edges.map(|edge| func[phi].args[edge]);
    let needs_select =
        |func: &Function, [a, b]: [Value; 2]| a != b && func[a].op != Op::UNDEF && func[b].op != Op::UNDEF;
    let selected =
        || func.phis(join).iter().filter(|&&phi| needs_select(func, operands(func, phi))).map(|&phi| func[phi].ty);
    if selected().map(|ty| ty.dword_count()).sum::<u32>() > limits.selects || selected().any(|ty| ty.is_vector()) {
        return false;
    }
    let condition = func[func.terminator(head)].args[0];
    before_terminator(func, head, |b: &mut Builder| {
        for source in sources.into_iter().filter(|&source| source != head) {
            let mut body = std::mem::take(&mut b.func[source]).insts;
            body.pop();
            b.func[head].insts.extend(body);
        }
        for index in 0..b.func.phis(join).len() {
            let phi = b.func[join].insts[index];
            b.func[phi].args[edges[0]] = match operands(b.func, phi) {
                [then, otherwise] if needs_select(b.func, [then, otherwise]) => b.select(condition, then, otherwise),
                [then, otherwise] if b.func[then].op == Op::UNDEF => otherwise,
                [then, _] => then,
            };
        }
    });
    func.remove_predecessor(join, sources[1]);
    func.replace_predecessor(join, sources[0], head);
    end_with_jump(func, head, join);
    // A long rest stays apart for now: copying it at each step of a chain would take quadratic time.
    if func[join].insts.len() <= 4 * limits.instructions as usize + 4 {
        absorb_successor(func, head, replacements);
    }
    true
}

/// Moves the cheap arm of a diamond in front of the branch, which leaves one arm to run or to skip.
fn empty_one_arm(func: &mut Function, head: Block, limits: Speculation) -> bool {
    let [then, otherwise] = func[head].successors[..] else { return false };
    let is_cheap = |[this, other]: &[Block; 2]| {
        arm(func, *this, limits.instructions / 2).is_some_and(|(_, join)| {
            join != *other && func[*this].insts.len() > 1 && func[*other].successors[..] == [join]
        })
    };
    let Some([cheap, _]) = [[then, otherwise], [otherwise, then]].into_iter().find(is_cheap) else { return false };
    let body = before_terminator(func, cheap, |b| std::mem::take(&mut b.func[cheap].insts));
    before_terminator(func, head, |b| b.func[head].insts.extend(body));
    true
}
