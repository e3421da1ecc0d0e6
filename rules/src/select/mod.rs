//! The `select` phase. One walk adds each instruction to the e-graph and finds the cheapest way to have
//! it in each form; a second, backward, marks the forms that are needed; a third emits them.

mod choose;
mod conversions;
mod demand;
mod emit;

use crate::graph::{Graph, Id, Node, Operands};
use crate::rule::{Code, Rule};
use crate::{BucketId, Form, FormInfo, FormKind, Forms, MAX_FORMS, Machine, Phase, Session, Signature};
use conversions::Conversions;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Dominators, Error, Function, Op, Result, Value};

/// The form of each value of a selected function. Constants are in every form that holds their type.
pub type ValueForms = SecondaryMap<Value, Form>;

const NEVER: i16 = i16::MAX / 4;
const NO_POSITION: u32 = u32::MAX;

/// How to get a class in some form.
#[derive(Clone, Copy)]
enum Way<'l> {
    Constant,
    /// `slots` is where the rule's slots begin in `Selector::bindings`.
    Rule {
        rule: &'l Rule,
        code: &'l Code,
        slots: u32,
    },
    /// From another form of the same class.
    Convert(&'l Rule, &'l Code),
    /// The register of another class, in the same form.
    Same(Id, Option<&'l Rule>),
    /// Joins or splits registers.
    Plumbing,
    /// The instruction stays. This indexes `Selector::kept`.
    Kept(u32),
    Phi(Forms),
}

#[derive(Clone, Copy)]
struct Choices {
    costs: [i16; MAX_FORMS],
    /// Indexes `Selector::ways`.
    ways: [u32; MAX_FORMS],
    /// The cost of the cheapest register, which an instruction of the function pays once for all its users.
    paid: i16,
    is_visited: bool,
    demanded: Forms,
    /// The demanded forms that are computed where the instruction stands.
    placed: Forms,
    /// Where the function first computes the class, in the order of the walk. Rules make classes with none.
    position: u32,
    block: Option<Block>,
}

impl Choices {
    const NONE: Choices = Choices {
        costs: [NEVER; MAX_FORMS],
        ways: [0; MAX_FORMS],
        paid: 0,
        is_visited: false,
        demanded: Forms(0),
        placed: Forms(0),
        position: NO_POSITION,
        block: None,
    };

    #[inline]
    fn cheapest(&self, forms: Forms) -> Option<Form> {
        let among =
            |forms: Forms| forms.iter().min_by_key(|&form| self.cost(form)).filter(|&form| self.cost(form) < NEVER);
        among(forms).or_else(|| among(forms.last_resort()))
    }

    #[inline]
    fn cost(&self, form: Form) -> i16 {
        self.costs[usize::from(form.0)]
    }
}

struct Selector<'a, 'l> {
    graph: Graph<'a, 'l>,
    machine: &'l dyn Machine,
    forms: &'static [FormInfo],
    data_forms: Forms,
    /// All but the modifiers.
    register_forms: Forms,
    conversions: Conversions<'l>,
    choices: Vec<Choices>,
    ways: Vec<Way<'l>>,
    bindings: Vec<Id>,
    kept: Vec<Signature>,
    classes: SecondaryMap<Value, Option<Id>>,
    /// The node that `simplify` made each value from, if it did.
    earlier: SecondaryMap<Value, Option<Id>>,
    block: Block,
    depth: u32,
}

impl Session<'_> {
    /// Replaces the function's instructions by machine instructions, in the same blocks.
    pub fn select(&mut self, func: &mut Function, is_uniform: &dyn Fn(Value) -> bool) -> Result<ValueForms> {
        let (machine, conversions) = (self.library.machine(), self.rules(BucketId::new(Phase::Select, None)));
        let forms_where = |test: fn(FormKind) -> bool| {
            let kinds = machine.forms().iter().zip(0..).filter(|(form, _)| test(form.kind));
            kinds.fold(Forms(0), |forms, (_, index)| forms.with(Form(index)))
        };
        let mut leftover = self.record.leftover.take();
        let earlier = leftover.as_mut().map(|leftover| std::mem::take(&mut leftover.nodes)).unwrap_or_default();
        let graph = Graph::new(self, Phase::Select, func, leftover);
        let mut selector = Selector {
            choices: Vec::with_capacity(func.values.len().max(graph.node_count() * 9 / 8)),
            graph,
            earlier,
            machine,
            forms: machine.forms(),
            data_forms: forms_where(|kind| kind == FormKind::Data),
            register_forms: forms_where(|kind| kind != FormKind::Modifier),
            conversions: Conversions::new(conversions),
            ways: Vec::with_capacity(2 * func.values.len()),
            bindings: Vec::with_capacity(4 * func.values.len()),
            kept: Vec::new(),
            classes: func.value_table(None),
            block: func.entry(),
            depth: 0,
        };
        selector.ways.extend([Way::Constant, Way::Plumbing]);
        let dominators = Dominators::new(func);
        let order = dominators.preorder();
        let result = selector.choose_all(func, &order, is_uniform).and_then(|count| {
            selector.mark_demands(func, &order, count);
            selector.emit_all(func, &order, &dominators)
        });
        self.take_failure().and(result)
    }
}

impl<'l> Selector<'_, 'l> {
    #[inline]
    fn at(&self, class: Id) -> &Choices {
        &self.choices[usize::from(class)]
    }

    #[inline]
    fn at_mut(&mut self, class: Id) -> &mut Choices {
        &mut self.choices[usize::from(class)]
    }

    #[inline]
    fn way(&self, class: Id, form: Form) -> Way<'l> {
        self.ways[self.at(class).ways[usize::from(form.0)] as usize]
    }

    #[inline]
    fn info(&self, form: Form) -> &'static FormInfo {
        &self.forms[usize::from(form.0)]
    }

    #[inline(always)]
    fn class(&mut self, func: &Function, value: Value) -> Id {
        self.classes[value].unwrap_or_else(|| self.add_constant(func, value))
    }

    #[inline(never)]
    fn add_constant(&mut self, func: &Function, value: Value) -> Id {
        let class = self.graph.insert_again(Node::of(&func[value], Operands::default()), self.earlier[value]);
        self.choose(class);
        *self.classes[value].insert(class)
    }

    /// Gives the number of instructions.
    fn choose_all(&mut self, func: &Function, order: &[Block], is_uniform: &dyn Fn(Value) -> bool) -> Result<u32> {
        let (uses, mut position) = (func.use_counts(), 0);
        for &block in order {
            self.block = block;
            for &value in &func[block].insts {
                let inst = &func[value];
                let operands = if inst.op == Op::PHI { &[][..] } else { &inst.args };
                let node = Node::of(inst, Operands::map(operands, |arg| self.class(func, arg)));
                let is_pinned = self.graph.must_pin(&node);
                let node = if is_pinned { node.pinned_to(value) } else { node };
                let class = self.graph.insert_again(node, self.earlier[value]);
                let facts = self.graph.facts_mut(class);
                (facts.uses, facts.is_uniform) = (facts.uses + uses[value], is_uniform(value));
                self.classes[value] = Some(class);
                self.graph.refuel(inst.location);
                if inst.op == Op::PHI {
                    self.graph.describe_phi(class, value, func, &self.classes);
                    self.choose_phi(class, func, value);
                } else if !self.choose(class) && is_pinned {
                    let signature = self.machine.kept(func, value, is_uniform);
                    if !signature.is_some_and(|signature| self.keep(class, signature)) {
                        return Err(self.failure(func, value));
                    }
                }
                let registers = self.register_forms;
                let choices = self.at_mut(class);
                if choices.position == NO_POSITION {
                    (choices.position, choices.block) = (position, Some(block));
                    choices.paid = choices.cheapest(registers).map_or(0, |form| choices.cost(form));
                }
                position += 1;
            }
        }
        Ok(position)
    }

    /// Blames the first instruction under `value` that no rule covers.
    #[cold]
    fn failure(&self, func: &Function, mut value: Value) -> Error {
        let is_stuck =
            |arg: &&Value| self.classes[**arg].is_some_and(|class| self.at(class).cheapest(Forms(!0)).is_none());
        while let Some(&arg) = func[value].args.iter().find(is_stuck) {
            value = arg;
        }
        let inst = &func[value];
        let types: Vec<String> = inst.args.iter().map(|&arg| func[arg].ty.to_string()).collect();
        let mut what = format!("`{}` ({}) -> {}", inst.op.name(), types.join(", "), inst.ty);
        if inst.op.has_access() {
            what += &format!(" in address space {}", func.access(value).space.0);
        }
        Error::new(inst.location, format!("{} has no instruction for {what}", self.machine.name()))
    }
}
