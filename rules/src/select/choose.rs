//! Finds the cheapest way to each form of a class. A cost counts only what the choice adds: the
//! function's own instructions are paid for where they stand, so a rule that covers one earns its cost
//! back, and one that reads it pays just for a dearer form. That keeps extraction linear on any graph.

use super::conversions::Conversion;
use super::{Choices, NEVER, NO_POSITION, Selector, Way};
use crate::graph::{Id, Operands};
use crate::precompiled::{Candidate, Shape};
use crate::rule::{Code, CodeOperand, Outcome, Rule};
use crate::{BucketId, COPY_COST, Form, FormKind, Forms, Phase, Signature};
use ranchero_ir::{Function, Op, Type, Value};
use smallvec::SmallVec;

const CONSTANT: u32 = 0;
const PLUMBING: u32 = 1;
/// How deep rules may hand their work to other generic operations.
const MAX_DEPTH: u32 = 32;
/// A literal in a register can serve several instructions.
const LITERAL_MOVE_COST: i32 = 12;
/// A uniform integer in a register for each lane takes room that decides how many waves can run.
const UNSHARED_COST: i32 = 6;
const LITERAL_COST: i32 = 2;

impl<'l> Selector<'_, 'l> {
    /// Whether the class has any form.
    #[inline]
    pub(super) fn choose(&mut self, class: Id) -> bool {
        self.visit(class);
        self.at(class).costs.iter().any(|&cost| cost < NEVER)
    }

    #[inline]
    fn visit(&mut self, class: Id) {
        if !self.choices.get(usize::from(class)).is_some_and(|choices| choices.is_visited) {
            self.visit_first(class);
        }
    }

    #[inline(never)]
    fn visit_first(&mut self, class: Id) {
        self.make_room_for_choices();
        if self.depth < MAX_DEPTH {
            self.at_mut(class).is_visited = true;
            self.depth += 1;
            self.choose_anew(class);
            self.depth -= 1;
        }
    }

    #[inline]
    fn make_room_for_choices(&mut self) {
        if self.choices.len() < self.graph.node_count() {
            self.choices.resize(self.graph.node_count(), Choices::NONE);
        }
    }

    fn choose_anew(&mut self, class: Id) {
        let node = self.graph.node(class);
        let (op, ty, is_pinned) = (node.op, node.ty, node.is_pinned());
        // Offers are gathered apart, so that a rule that leads back to this class finds nothing.
        let mut best = Choices::NONE;
        if op.is_floating() {
            for (info, index) in self.forms.iter().zip(0..) {
                let fits = match info.kind {
                    FormKind::Data => true,
                    FormKind::Condition(_) => ty == Type::I1,
                    FormKind::Flag | FormKind::Modifier => false,
                };
                if fits {
                    (best.costs[index], best.ways[index]) = (0, CONSTANT);
                }
            }
        } else {
            self.offer_plumbing(class, &mut best);
            let (shape, base) = (Shape::new(ty, self.graph.operand_ops(class)), self.graph.slots.len());
            let candidates = self.graph.session.rules(BucketId::new(Phase::Select, Some(op)));
            if self.graph.session.wants_shapes() {
                let operand_ops = self.graph.operand_ops(class);
                self.graph.session.note_shape(BucketId::new(Phase::Select, Some(op)), operand_ops);
            }
            for rule in candidates.iter().filter(|candidate| candidate.may_match(shape)).map(Candidate::rule) {
                let is_allowed = match &rule.outcome {
                    Outcome::Code(code) => self.may_take(class, code.form),
                    Outcome::Value(_) => true,
                };
                if !is_allowed {
                    continue;
                }
                let arrivals = self.graph.arrivals();
                if self.graph.run(rule, class, base) && self.graph.burn_fuel() {
                    let has_won = match &rule.outcome {
                        Outcome::Code(code) => self.offer_code(rule, code, base, &mut best),
                        &Outcome::Value(slot) => {
                            let other = self.graph.slots[base + usize::from(slot)];
                            self.offer_value(rule, base, other, self.graph.arrived_after(other, arrivals), &mut best)
                        }
                    };
                    // What has an effect is replaced in place, by the first rule that can.
                    if has_won && is_pinned {
                        break;
                    }
                }
            }
            self.graph.slots.truncate(base);
        }
        let choices = self.at_mut(class);
        (choices.costs, choices.ways) = (best.costs, best.ways);
        if best.costs == Choices::NONE.costs && !is_pinned && !op.is_machine() {
            self.machine.signature(op).map(|signature| self.keep(class, signature));
        } else if !op.is_floating() || ty == Type::I1 {
            self.convert(class);
        }
    }

    #[inline]
    fn may_take(&self, class: Id, form: Form) -> bool {
        !self.info(form).is_shared || self.graph.facts(class).is_uniform
    }

    /// What it adds to read the class in the cheapest of these forms, and that form.
    #[inline]
    fn leaf_cost(&mut self, class: Id, forms: Forms) -> Option<(i16, Form)> {
        self.visit(class);
        let choices = self.at(class);
        let form = choices.cheapest(forms)?;
        let extra = choices.cost(form) - choices.paid;
        // A saving is made only if all users agree on it, and a dearer form may serve another user too.
        let users = self.graph.facts(class).uses.clamp(1, if extra < 0 { 64 } else { 2 });
        Some((if users == 1 { extra } else { extra / users as i16 }, form))
    }

    fn take(&mut self, best: &mut Choices, form: Form, cost: i16, way: Way<'l>) {
        (best.costs[usize::from(form.0)], best.ways[usize::from(form.0)]) = (cost, self.ways.len() as u32);
        self.ways.push(way);
    }

    /// The share of their cost that the covered instructions no longer need.
    #[inline]
    fn savings(&self, rule: &Rule, base: usize) -> i16 {
        let mut shares = SmallVec::<[(u8, u32); 4]>::new();
        let mut total = 0;
        for &(slot, parent) in &rule.interior {
            let class = self.graph.slots[base + usize::from(slot)];
            let above =
                if parent == 0 { Some(1) } else { shares.iter().find(|share| share.0 == parent).map(|share| share.1) };
            let choices = self.choices.get(usize::from(class)).filter(|choices| choices.block == Some(self.block));
            if let (Some(above), Some(choices)) = (above, choices) {
                let users = above.saturating_mul(self.graph.facts(class).uses.max(1));
                total += i32::from(choices.paid) / users.min(1000) as i32;
                shares.push((slot, users));
            }
        }
        total.clamp(-1000, 1000) as i16
    }

    fn offer_code(&mut self, rule: &'l Rule, code: &'l Code, base: usize, best: &mut Choices) -> bool {
        let (mut cost, mut on_bus) = (i32::from(code.cost) - i32::from(self.savings(rule, base)), 0);
        let root = self.graph.slots[base];
        if code.form == Form(0) && self.graph.facts(root).is_uniform && self.graph.node(root).ty.is_int() {
            cost += UNSHARED_COST;
        }
        for &(slot, forms) in &code.leaves {
            let leaf = self.graph.slots[base + usize::from(slot)];
            let Some((extra, form)) = self.leaf_cost(leaf, forms) else { return false };
            cost += i32::from(extra);
            if code.limits.has_one_bus {
                let is_literal = |bits| !self.machine.is_inline(self.graph.node(leaf).ty, bits);
                let is_literal = self.graph.as_constant(leaf).map(is_literal);
                on_bus += i32::from(is_literal.unwrap_or(
                    self.info(form).is_shared
                        || self.info(form).kind != FormKind::Data && self.register_forms.contains(form),
                ));
                if is_literal == Some(true) {
                    cost += if code.limits.refuses_literals { LITERAL_MOVE_COST } else { LITERAL_COST };
                }
            }
        }
        let cost = (cost + (on_bus - 1).max(0) * i32::from(COPY_COST)).clamp(-1000, i32::from(NEVER) - 1000) as i16;
        let slots = &self.graph.slots[base..base + usize::from(rule.slot_count)];
        if cost >= best.cost(code.form) || !self.fits(rule, code, slots) {
            return false;
        }
        let first = self.bindings.len() as u32;
        self.bindings.extend_from_slice(slots);
        self.take(best, code.form, cost, Way::Rule { rule, code, slots: first });
        true
    }

    /// Whether every field and constant of the code is defined and in range.
    fn fits(&self, rule: &Rule, code: &Code, slots: &[Id]) -> bool {
        let is_defined = |operand: &CodeOperand| match *operand {
            CodeOperand::Constant(number, ty) => {
                self.graph.number(rule, number, self.graph.type_of(rule, ty, slots), slots).is_some()
            }
            _ => true,
        };
        let mut insts = code.insts.iter();
        insts.all(|inst| self.graph.modifiers(rule, &inst.fields, slots).is_some() && inst.args.iter().all(is_defined))
    }

    /// The rule gave another generic value.
    fn offer_value(&mut self, rule: &'l Rule, base: usize, other: Id, is_new: bool, best: &mut Choices) -> bool {
        let (class, savings) = (self.graph.slots[base], self.savings(rule, base));
        if other == class || !self.choose(other) {
            return false;
        }
        let (node, theirs) = (self.graph.node(class), *self.at(other));
        let is_same_type = node.ty == self.graph.node(other).ty;
        let forms = match is_same_type {
            _ if node.is_pinned() => theirs.cheapest(self.register_forms).map_or(Forms(0), Forms::from),
            true => Forms(!0),
            false => self.data_forms,
        };
        if is_same_type && !node.is_pinned() && theirs.position == NO_POSITION {
            self.graph.offer(class, other);
            if rule.is_equality && is_new && self.at(class).position == NO_POSITION {
                self.graph.merge(class, other);
            }
        }
        let mut has_won = false;
        for form in forms.iter().filter(|&form| theirs.cost(form) < NEVER) {
            let cost = theirs.cost(form) - theirs.paid - savings;
            let is_conversion = matches!(self.way(other, form), Way::Convert(..)) && forms.0.count_ones() > 1;
            if cost < best.cost(form) && self.may_take(class, form) && !is_conversion {
                self.take(best, form, cost, Way::Same(other, Some(rule)));
                has_won = true;
            }
        }
        has_won
    }

    /// Operations that only rename, join or split registers.
    fn offer_plumbing(&mut self, class: Id, best: &mut Choices) {
        let node = self.graph.node(class);
        let Some(from) = node.args.first().map(|&arg| self.graph.node(arg).ty) else { return };
        let is_data = from != Type::I1 && node.ty != Type::I1;
        let is_renaming = match node.op {
            Op::FREEZE => true,
            Op::BITCAST | Op::TRUNC | Op::ANYEXT if is_data && from.dword_count() == node.ty.dword_count() => true,
            Op::TRUNC | Op::HIGH | Op::PAIR if is_data => false,
            Op::BUILD | Op::EXTRACT if node.ty.element_bits().is_multiple_of(32) => false,
            _ => return,
        };
        let args =
            Operands::from_fn(if node.op == Op::EXTRACT { 1 } else { node.args.len() }, |index| node.args[index]);
        for form in if is_data { self.data_forms } else { self.register_forms }.iter() {
            let costs =
                args.iter().try_fold(0i16, |sum, &arg| Some(sum.saturating_add(self.leaf_cost(arg, form.into())?.0)));
            match costs.filter(|_| self.may_take(class, form)).map(|cost| cost.min(NEVER - 1000)) {
                Some(_) if is_renaming && matches!(self.way(args[0], form), Way::Convert(..)) => {}
                Some(cost) if is_renaming => self.take(best, form, cost, Way::Same(args[0], None)),
                Some(cost) => (best.costs[usize::from(form.0)], best.ways[usize::from(form.0)]) = (cost, PLUMBING),
                None => {}
            }
        }
    }

    /// Leaves the instruction as it is, if its operands can have the forms that it takes.
    pub(super) fn keep(&mut self, class: Id, signature: Signature) -> bool {
        let args = self.graph.node(class).args.clone();
        let can_read = args.len() <= signature.sources.len()
            && args.iter().zip(&signature.sources).all(|(&arg, &(forms, _))| self.leaf_cost(arg, forms).is_some());
        if can_read {
            let form = signature.results.first().map_or(Form(0), |result| result.0);
            self.kept.push(signature);
            self.settle(class, form, Way::Kept(self.kept.len() as u32 - 1));
        }
        can_read
    }

    pub(super) fn choose_phi(&mut self, class: Id, func: &Function, phi: Value) {
        self.make_room_for_choices();
        let operands = func[phi].args.iter().filter(|&&arg| !func[arg].op.is_floating() && arg != phi);
        let form_of = |&arg: &Value| self.classes[arg].and_then(|class| self.at(class).cheapest(self.register_forms));
        let incoming: SmallVec<[Option<Form>; 4]> = operands.map(form_of).collect();
        let (form, operand_forms) = self.machine.phi(func[phi].ty, self.graph.facts(class).is_uniform, &incoming);
        self.at_mut(class).is_visited = true;
        self.settle(class, form, Way::Phi(operand_forms));
    }

    fn settle(&mut self, class: Id, form: Form, way: Way<'l>) {
        let mut choices = *self.at(class);
        self.take(&mut choices, form, 0, way);
        *self.at_mut(class) = choices;
        self.convert(class);
    }

    /// Adds the forms that the conversion rules can make from those that the class has.
    fn convert(&mut self, class: Id) {
        let mut choices = *self.at(class);
        for index in self.conversions.of(self.graph.node(class).ty) {
            let Conversion { rule, code, from, cost } = self.conversions.all[index];
            let Some(from) = choices.cheapest(from).filter(|_| self.may_take(class, code.form)) else { continue };
            let cost = i32::from(choices.cost(from)) + cost;
            if cost < choices.cost(code.form).into() {
                self.take(&mut choices, code.form, cost as i16, Way::Convert(rule, code));
            }
        }
        *self.at_mut(class) = choices;
    }
}
