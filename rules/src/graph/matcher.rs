//! Runs a rule's steps on a node.

use super::{Graph, Id, Node, Operands};
use crate::Phase;
use crate::rule::{Build, Rule, Slot, Step};
use ranchero_ir::{Op, Type};

impl Graph<'_, '_> {
    /// Whether the rule applies. If so, its slots are left in `slots`, from `base` on.
    #[inline]
    pub fn run(&mut self, rule: &Rule, root: Id, base: usize) -> bool {
        match self.session.record.trace {
            None => self.run_steps(rule, root, base, |_| {}),
            Some(_) => self.run_traced(rule, root, base, None),
        }
    }

    /// `note` is told how many steps held, for each order of the commuting operands.
    #[inline]
    pub fn run_steps(&mut self, rule: &Rule, root: Id, base: usize, mut note: impl FnMut(usize)) -> bool {
        self.slots.resize(base + usize::from(rule.slot_count), root);
        self.slots[base] = root;
        let mut swaps = 0u8;
        loop {
            // The commuting nodes that the attempt reached. Swapping a later one would fail in the same way.
            let mut reached = 0u8;
            let failed = rule.steps.iter().position(|step| self.step(rule, step, base, swaps, &mut reached).is_none());
            note(failed.unwrap_or(rule.steps.len()));
            if failed.is_none() {
                return true;
            }
            let Some(last) = (reached & !swaps).checked_ilog2() else { return false };
            swaps = swaps & ((1 << last) - 1) | 1 << last;
        }
    }

    #[inline(always)]
    fn step(&mut self, rule: &Rule, step: &Step, base: usize, swaps: u8, reached: &mut u8) -> Option<()> {
        let at = |slot: Slot| base + usize::from(slot);
        let holds = match *step {
            Step::Node { slot, op, ty, flags, arity, first, swap_bit } => {
                let class = self.slots[at(slot)];
                let node = self.egraph.id_to_node(if slot == 0 { class } else { self.find_node(class, op)? });
                let fits = node.args.len() == arity.into() && ty.accepts(node.ty) && node.flags.contains(flags);
                if fits {
                    let is_swapped = swaps & swap_bit != 0;
                    for (index, &arg) in node.args.iter().enumerate() {
                        self.slots[at(first) + (index ^ usize::from(is_swapped && index < 2))] = arg;
                    }
                    *reached |= swap_bit;
                }
                fits
            }
            Step::HasType(slot, ty) => ty.accepts(self.node(self.slots[at(slot)]).ty),
            Step::IsConstant(slot) => self.node(self.slots[at(slot)]).op == Op::CONST,
            Step::IsUndef(slot) => self.node(self.slots[at(slot)]).op == Op::UNDEF,
            Step::Same(a, b) => self.slots[at(a)] == self.slots[at(b)],
            Step::Equals(slot, number) => {
                let class = self.slots[at(slot)];
                self.as_constant(class)? == self.number(rule, number, self.node(class).ty, &self.slots[base..])?
            }
            Step::HasFields(slot, ref fields) => {
                self.node(self.slots[at(slot)]).modifiers() == self.modifiers(rule, fields, &self.slots[base..])?
            }
            Step::Guard(test) => self.evaluate(rule, test, &self.slots[base..])? != 0,
            Step::Constant(slot, number, ty) => {
                let ty = self.type_of(rule, ty, &self.slots[base..]);
                let bits = self.number(rule, number, ty, &self.slots[base..])?;
                self.slots[at(slot)] = self.constant(ty, bits);
                true
            }
            Step::Undef(slot, ty) => {
                self.slots[at(slot)] = self.undef(self.type_of(rule, ty, &self.slots[base..]));
                true
            }
            Step::Build(slot, ref build) => {
                self.slots[at(slot)] = self.build(rule, build, base)?;
                true
            }
        };
        holds.then_some(())
    }

    #[inline(never)]
    fn build(&mut self, rule: &Rule, build: &Build, base: usize) -> Option<Id> {
        let slots = &self.slots[base..];
        let (root, ty) = (self.node(slots[0]), self.type_of(rule, build.ty, slots));
        let (identity, imm) = (root.identity, root.imm);
        let is_condition = self.phase == Phase::Select && ty == Type::I1;
        let mut node = Node {
            op: build.op,
            flags: if build.keeps_flags { build.flags | root.flags } else { build.flags },
            ty,
            identity: if is_condition { Node::BUILT_CONDITION } else { 0 },
            imm: u64::from(self.modifiers(rule, &build.fields, slots)?) << 32,
            args: Operands::map(&build.args, |arg| slots[usize::from(arg)]),
        };
        if build.op == Op::HIGH {
            // All of the operand is needed now, so no rule should narrow it for the sake of its lower half.
            let facts = self.facts_mut(node.args[0]);
            facts.uses = facts.uses.max(1) + 1;
        }
        if !build.is_in_place {
            return Some(self.add(node));
        }
        node.identity = identity;
        node.imm |= if build.op.is_machine() { imm & u64::from(u32::MAX) } else { imm };
        let (arrivals, root) = (self.arrivals(), *self.facts(self.slots[base]));
        let id = self.insert(node);
        if self.arrived_after(id, arrivals) {
            let facts = self.facts_mut(id);
            (facts.is_uniform, facts.uses) = (root.is_uniform, root.uses);
            self.facts_mut(id).replacement = self.rewrite(id).unwrap_or(id);
        }
        Some(self.facts(id).replacement)
    }
}
