//! The `fold` phase: rules on the extracted code, which may depend on how a value is used. The facts
//! about users are recomputed and the rules run again, to a counted limit. Only the operands of an
//! instruction that has rules go into the e-graph.

use crate::graph::{Graph, Id, Node, Operands};
use crate::precompiled::{Candidate, Shape};
use crate::rule::{SPREAD, Step, op_bit};
use crate::{BucketId, Form, Phase, Session, ValueForms};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Args, Block, Builder, Function, Op, Result, Rewrite, Type, Value};
use rustc_hash::FxHashMap;

const MAX_ROUNDS: u32 = 4;
/// How far below its root a fold's pattern can see.
const MAX_PATTERN_DEPTH: u32 = 3;

#[derive(Clone, Copy, Default)]
struct Use {
    count: u32,
    dwords: u32,
    /// A further result is read, so the instruction cannot be replaced by one value.
    is_projected: bool,
}

impl Session<'_> {
    pub fn fold(&mut self, func: &mut Function, forms: &mut ValueForms) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            if !func.insts().any(|value| !self.candidates(func, value).is_empty()) {
                break;
            }
            let (uses, homes) = (count_uses(func), func.defining_blocks());
            let graph = Graph::new(self, Phase::Fold, func, None);
            let mut folder = Folder {
                graph,
                uses,
                forms,
                values: FxHashMap::default(),
                has_folded: false,
                has_spread: false,
                homes,
            };
            func.rewrite(|builder, value| Ok(folder.fold(builder, value)))?;
            if !folder.has_folded {
                break;
            }
            let machine = self.library.machine();
            func.keep_live(|func, value| match func[value].op {
                op if op.is_machine() => !machine.is_pure(op),
                _ => func.is_observable(value),
            });
        }
        self.take_failure()
    }
}

impl<'l> Session<'l> {
    /// The instruction's rules, or none if the operations of its operands rule them all out.
    #[inline]
    fn candidates(&mut self, func: &Function, value: Value) -> &'l [Candidate] {
        let rules = self.rules(BucketId::new(Phase::Fold, Some(func[value].op)));
        if rules.is_empty() && !self.wants_shapes() {
            return rules;
        }
        let operand_ops = func[value].args.iter().fold(0, |ops, &arg| ops | op_bit(func[arg].op));
        if self.wants_shapes() {
            self.note_shape(BucketId::new(Phase::Fold, Some(func[value].op)), operand_ops);
        }
        if rules.iter().any(|rule| rule.may_match(Shape::new(func[value].ty, operand_ops))) { rules } else { &[] }
    }
}

fn count_uses(func: &Function) -> SecondaryMap<Value, Use> {
    let mut uses = func.value_table(Use::default());
    for value in func.insts() {
        let inst = &func[value];
        let dwords = match inst.op {
            Op::EXTRACT => {
                u32::try_from(ranchero_ir::low_bits(inst.ty.dword_count()) << func[inst.args[1]].imm.min(32)).ok()
            }
            _ => None,
        };
        for &arg in &inst.args {
            let Use { count, dwords: earlier, is_projected } = uses[arg];
            let is_projected = is_projected || inst.op == Op::PROJECT;
            uses[arg] = Use { count: count + 1, dwords: earlier | dwords.unwrap_or(u32::MAX), is_projected };
        }
    }
    uses
}

/// The operand of a `build` of dwords that an `extract` of one dword reads.
fn joined_part(func: &Function, value: Value) -> Option<Value> {
    let &[whole, index] = &func[value].args[..] else { return None };
    let is_of_dwords = func[whole].op == Op::BUILD && func[whole].args.len() as u32 == func[whole].ty.dword_count();
    let is_dword = func[value].op == Op::EXTRACT && func[value].ty.dword_count() == 1;
    (is_of_dwords && is_dword)
        .then(|| func[whole].args[func[index].imm as usize])
        .filter(|&part| func[part].op != Op::CONST)
}

struct Folder<'a, 'l> {
    graph: Graph<'a, 'l>,
    uses: SecondaryMap<Value, Use>,
    forms: &'a mut ValueForms,
    /// The instruction that each imported class is.
    values: FxHashMap<Id, Value>,
    homes: SecondaryMap<Value, Block>,
    has_folded: bool,
    has_spread: bool,
}

impl Folder<'_, '_> {
    fn fold(&mut self, builder: &mut Builder, value: Value) -> Rewrite {
        if let Some(part) = self.has_spread.then(|| joined_part(builder.func, value)).flatten() {
            return Rewrite::Replace(part);
        }
        let rules = self.graph.session.candidates(builder.func, value);
        if rules.is_empty() || self.uses[value].is_projected {
            return Rewrite::Keep;
        }
        let inner_op = |step: &Step| if let Step::Node { slot: 1.., op, .. } = *step { op_bit(op) } else { 0 };
        let visible =
            rules.iter().flat_map(|candidate| &candidate.rule().steps).fold(0, |ops, step| ops | inner_op(step));
        let root = self.import(builder, value, visible, 0);
        self.graph.refuel(builder.func[value].location);
        let form = self.forms[value];
        let Some(new) = self.graph.rewrite(root).filter(|&new| {
            let is_same_size = builder.func[value].ty.dword_count() == self.graph.node(new).ty.dword_count();
            (is_same_size || self.uses[value].count == 0) && self.fits(new, form.into(), form)
        }) else {
            return Rewrite::Keep;
        };
        self.has_folded = true;
        let new = self.define(builder, new, form);
        // Later folds of this round must not take the new value for unused.
        self.uses[new] =
            Use { count: self.uses[new].count + self.uses[value].count, dwords: u32::MAX, ..self.uses[new] };
        Rewrite::Replace(new)
    }

    /// Patterns see only into the root's block, where the same lanes are active.
    fn import(&mut self, at: &Builder, value: Value, visible: u64, depth: u32) -> Id {
        let inst = &at.func[value];
        if inst.op.is_floating() {
            return self.graph.insert(Node::of(inst, Default::default()));
        }
        let is_near = depth < MAX_PATTERN_DEPTH && self.homes[value] == at.block && inst.op != Op::PHI;
        let is_open = depth == 0 || is_near && visible & op_bit(inst.op) != 0;
        let node = match is_open {
            true => Node::of(inst, Operands::map(&inst.args, |arg| self.import(at, arg, visible, depth + 1))),
            false => Node::new(Op::PARAM, inst.ty, &[]),
        };
        let class = self.graph.insert(node.pinned_to(value));
        let is_shared = self.graph.session.library.machine().forms()[usize::from(self.forms[value].0)].is_shared;
        let facts = self.graph.facts_mut(class);
        (facts.uses, facts.used_dwords, facts.is_uniform) =
            (self.uses[value].count, self.uses[value].dwords, is_shared);
        self.values.insert(class, value);
        class
    }

    /// Whether the class would be in one of `forms`, with each new instruction's operands in forms that it takes.
    fn fits(&self, class: Id, forms: crate::Forms, plumbing: Form) -> bool {
        let node = self.graph.node(class);
        if let Some(&value) = self.values.get(&class) {
            return forms.contains(self.forms[value]);
        }
        if node.op == SPREAD {
            return self.graph.as_constant(node.args[1]).is_some() && self.fits(node.args[0], forms, plumbing);
        }
        match self.graph.session.library.machine().signature(node.op).filter(|_| !node.op.is_floating()) {
            Some(signature) => {
                let mut sources = node.args.iter().zip(&signature.sources);
                signature.results.first().is_none_or(|result| forms.contains(result.0))
                    && sources.all(|(&arg, &(forms, _))| self.fits(arg, forms, plumbing))
            }
            None if matches!(node.op, Op::BUILD | Op::EXTRACT) => {
                forms.contains(plumbing) && node.args.iter().all(|&arg| self.fits(arg, plumbing.into(), plumbing))
            }
            None => node.op.is_floating(),
        }
    }

    fn spread(&mut self, builder: &mut Builder, node: &Node, form: Form) -> Value {
        let (narrow, kept) = (self.define(builder, node.args[0], form), self.graph.node(node.args[1]).imm);
        let mut dwords = Args::new();
        for dword in 0..node.ty.dword_count() {
            let index = builder.i32((kept & ranchero_ir::low_bits(dword)).count_ones());
            dwords.push(match kept.checked_shr(dword).unwrap_or(0) & 1 {
                0 => builder.func.undef(Type::I32),
                _ if kept.is_power_of_two() => narrow,
                _ => builder.op(Op::EXTRACT, Type::I32, &[narrow, index]),
            });
        }
        let whole = builder.op(Op::BUILD, node.ty, &dwords);
        for &value in dwords.iter().chain([&whole]) {
            (self.forms[value], self.uses[value]) = (form, Use { count: 2, dwords: u32::MAX, is_projected: false });
        }
        self.has_spread = true;
        whole
    }

    fn define(&mut self, builder: &mut Builder, class: Id, plumbing: Form) -> Value {
        let node = self.graph.node(class).clone();
        match (node.op, self.values.get(&class)) {
            (_, Some(&value)) => value,
            (Op::CONST, _) => builder.func.constant(node.ty, node.imm),
            (Op::UNDEF, _) => builder.func.undef(node.ty),
            (SPREAD, _) => self.spread(builder, &node, plumbing),
            _ => {
                let args: Args = node.args.iter().map(|&arg| self.define(builder, arg, plumbing)).collect();
                args.iter().for_each(|&arg| {
                    self.uses[arg] = Use { count: self.uses[arg].count + 1, dwords: u32::MAX, ..self.uses[arg] }
                });
                let value = builder.push(node.to_inst(args, builder.location));
                self.homes[value] = builder.block;
                self.graph.session.note_product(None, value);
                let signature = self.graph.session.library.machine().signature(node.op);
                self.forms[value] =
                    signature.and_then(|signature| Some(signature.results.first()?.0)).unwrap_or(plumbing);
                // What has an effect must be made once, however often the result names it.
                if node.is_pinned() {
                    self.values.insert(class, value);
                }
                value
            }
        }
    }
}
