//! Marks the forms in which each class is needed, from the last instruction to the first, so that a
//! value can be computed where it stood even though its users decide how.

use super::{NO_POSITION, Selector, Way};
use crate::graph::Id;
use crate::{Form, FormKind, Forms};
use ranchero_ir::{Block, Function, Op};

impl Selector<'_, '_> {
    pub(super) fn mark_demands(&mut self, func: &Function, order: &[Block], count: u32) {
        for &phi in order.iter().flat_map(|&block| func.phis(block)) {
            let class = self.class(func, phi);
            if let Way::Phi(forms) = self.way(class, self.own_form(class)) {
                for &arg in &func[phi].args {
                    let operand = self.class(func, arg);
                    self.demand(operand, forms, count);
                }
            }
        }
        let insts = order.iter().rev().flat_map(|&block| func[block].insts.iter().rev());
        for (&value, position) in insts.zip((0..count).rev()) {
            let class = self.class(func, value);
            if self.graph.node(class).is_pinned() {
                self.at_mut(class).placed = self.own_form(class).into();
            }
            if self.at(class).position == position {
                self.at(class).placed.iter().for_each(|form| self.demand_operands(class, form, position));
            }
        }
    }

    /// The one form in which a pinned instruction gives its result.
    pub(super) fn own_form(&self, class: Id) -> Form {
        self.at(class).cheapest(self.register_forms).unwrap_or_default()
    }

    /// A form that is computed anyway, or else the cheapest.
    #[inline]
    pub(super) fn pick(&self, class: Id, forms: Forms) -> Option<Form> {
        let choices = self.at(class);
        choices.cheapest(Forms(forms.0 & choices.placed.0)).or_else(|| choices.cheapest(forms))
    }

    /// Copies, modifiers and flags are made at each user instead, which keeps their registers short-lived.
    fn stays_in_place(&self, class: Id, form: Form) -> bool {
        matches!(self.info(form).kind, FormKind::Data | FormKind::Condition(_))
            && match self.way(class, form) {
                Way::Constant | Way::Convert(..) => false,
                Way::Same(other, _) => self.at(other).position == NO_POSITION || self.graph.node(class).is_pinned(),
                Way::Rule { .. } | Way::Plumbing | Way::Kept(_) | Way::Phi(_) => true,
            }
    }

    fn demand(&mut self, class: Id, forms: Forms, user: u32) {
        let Some(form) = self.pick(class, forms).filter(|&form| !self.at(class).demanded.contains(form)) else {
            return;
        };
        let is_placed = self.at(class).position < user && self.stays_in_place(class, form);
        let choices = self.at_mut(class);
        choices.demanded = choices.demanded.with(form);
        match is_placed {
            true => choices.placed = choices.placed.with(form),
            false => self.demand_operands(class, form, user),
        }
    }

    fn demand_operands(&mut self, class: Id, form: Form, user: u32) {
        match self.way(class, form) {
            Way::Constant | Way::Phi(_) => {}
            Way::Rule { code, slots, .. } => {
                for &(slot, forms) in &code.leaves {
                    self.demand(self.bindings[slots as usize + usize::from(slot)], forms, user);
                }
            }
            Way::Convert(_, code) => code.leaves.iter().for_each(|&(_, forms)| self.demand(class, forms, user)),
            Way::Same(other, _) => self.demand(other, form.into(), user),
            Way::Plumbing => {
                let node = self.graph.node(class);
                for index in 0..if node.op == Op::EXTRACT { 1 } else { node.args.len() } {
                    self.demand(self.graph.node(class).args[index], form.into(), user);
                }
            }
            Way::Kept(kept) => {
                for index in 0..self.graph.node(class).args.len() {
                    self.demand(self.graph.node(class).args[index], self.kept[kept as usize].sources[index].0, user);
                }
            }
        }
    }
}
