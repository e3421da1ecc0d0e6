//! The control-flow graph, terminators and phis.

use super::{Lowerer, Parts, wrong_count};
use crate::parse::Definition;
use crate::syntax::{Atom, Opcode, Operand, Statement, fail};
use crate::types::Ty;
use cranelift_entity::EntityRef;
use ranchero_ir::{Args, Block, Dominators, Op, Result, Type};
use smallvec::SmallVec;

impl Lowerer<'_> {
    fn label(&self, operand: &Operand) -> Result<Block> {
        self.reader.expect_type(operand, Ty::Label)?;
        match operand.atom {
            Atom::Local(local) if let Definition::Label(block) = self.locals.definition(local) => Ok(block),
            _ => fail(operand.at, "expected the label of a block"),
        }
    }

    pub(super) fn build_graph(&mut self, blocks: &[&[Statement]]) -> Result<()> {
        self.func.blocks.reserve(blocks.len());
        blocks.iter().for_each(|_| _ = self.func.new_block());
        self.func.layout.push(Block::new(0));
        for (block, statements) in self.func.blocks.keys().zip(blocks) {
            let last = &statements[statements.len() - 1];
            let operands = self.reader.syntax.operands(last.operands);
            let (skipped, step) = match (last.opcode, operands.len()) {
                (Opcode::Branch, 1) => (0, 1),
                (Opcode::Branch, 3) => (1, 1),
                (Opcode::Branch, _) => return wrong_count(last, operands),
                (Opcode::Switch, _) => (1, 2),
                _ => continue,
            };
            for operand in operands.iter().skip(skipped).step_by(step) {
                let target = self.label(operand)?;
                if target.index() == 0 {
                    return fail(operand.at, "nothing may branch to the entry block");
                }
                self.incoming[target].push(block);
                if last.opcode == Opcode::Switch || self.func[block].successors.first() != Some(&target) {
                    self.func.add_edge(block, target);
                }
            }
        }
        if blocks.len() > 1 {
            self.func.reorder_blocks();
            self.dominators = Some(Dominators::new(&self.func));
        }
        Ok(())
    }

    pub(super) fn terminator(&mut self, statement: &Statement, operands: &[Operand]) -> Result<()> {
        let (op, args) = match (statement.opcode, operands) {
            (Opcode::Branch, [condition, _, _]) => {
                self.reader.expect_type(condition, Ty::Value(Type::I1))?;
                let condition = self.value(condition)?;
                match self.func[self.block].successors.len() {
                    1 => (Op::JUMP, Args::new()),
                    _ => (Op::BRANCH, Args::from_slice(&[condition])),
                }
            }
            (Opcode::Branch, _) => (Op::JUMP, Args::new()),
            (Opcode::Switch, [selector, _, cases @ ..]) => match self.switch_operands(selector, cases)? {
                args if args.len() == 1 => (Op::JUMP, Args::new()),
                args => (Op::SWITCH, args),
            },
            (Opcode::Return, [result]) => {
                self.reader.expect_type(result, self.result)?;
                (Op::RETURN, Args::from_slice(&self.parts_of(result)?))
            }
            (Opcode::Return, _) if self.result == Ty::VOID => (Op::RETURN, Args::new()),
            (Opcode::Return, _) => {
                return fail(
                    statement.at,
                    format!("this function returns `{}`", self.reader.types.display(self.result)),
                );
            }
            _ => (Op::UNREACHABLE, Args::new()),
        };
        self.build().op(op, Type::VOID, &args);
        Ok(())
    }

    fn switch_operands(&mut self, selector: &Operand, cases: &[Operand]) -> Result<Args> {
        let ty = self.typed(selector, |ty| ty.is_int() && !ty.is_vector(), "an integer")?;
        let mut args = Args::from_slice(&[self.value(selector)?]);
        let mut seen = Vec::with_capacity(cases.len() / 2);
        for case in cases.iter().step_by(2) {
            self.reader.expect_type(case, selector.ty)?;
            seen.push((self.reader.literal(case, ty)?, case.at));
            args.push(self.value(case)?);
        }
        seen.sort_unstable();
        match seen.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => fail(pair[1].1, "the switch has this case already"),
            None => Ok(args),
        }
    }

    pub(super) fn empty_phi(&mut self, statement: &Statement) -> Result<(Ty, Parts)> {
        let parts = self.reader.types.parts(statement.ty, statement.at)?;
        Ok((statement.ty, parts.iter().map(|part| self.build().op(Op::PHI, part.ty, &[])).collect()))
    }

    /// An operand is used at the end of its predecessor, so any code that it needs goes there.
    pub(super) fn fill_phis(&mut self, blocks: &[&[Statement]], unreachable: &[Block]) -> Result<()> {
        let mut is_reachable = self.func.block_table(true);
        unreachable.iter().for_each(|&block| is_reachable[block] = false);
        let mut entries = SmallVec::<[(Block, &Operand); 8]>::new();
        for (block, statements) in self.func.blocks.keys().zip(blocks) {
            let mut first_part = 0;
            for statement in statements.iter().take_while(|statement| statement.opcode == Opcode::Phi) {
                self.move_to(statement.at);
                entries.clear();
                for pair in self.reader.syntax.operands(statement.operands).chunks_exact(2) {
                    entries.push((self.label(&pair[1])?, &pair[0]));
                }
                entries.sort_by_key(|&(predecessor, _)| predecessor);
                self.check_phi_edges(statement, block, &entries)?;
                entries.dedup_by_key(|&mut (predecessor, _)| predecessor);
                let mut count = 0;
                for &(predecessor, operand) in &entries {
                    (self.block, self.is_reachable) = (predecessor, is_reachable[predecessor]);
                    let terminator = self.func[predecessor].insts.pop();
                    let parts = self.parts_of(operand)?;
                    self.func[predecessor].insts.extend(terminator);
                    count = parts.len();
                    for (position, part) in parts.into_iter().enumerate().filter(|_| is_reachable[predecessor]) {
                        let phi = self.func[block].insts[first_part + position];
                        self.func[phi].args.push(part);
                    }
                }
                first_part += count;
            }
        }
        Ok(())
    }

    fn check_phi_edges(&self, statement: &Statement, block: Block, entries: &[(Block, &Operand)]) -> Result<()> {
        let incoming = &self.incoming[block];
        if !entries.iter().map(|(predecessor, _)| predecessor).eq(incoming) {
            return match entries.iter().find(|(predecessor, _)| incoming.binary_search(predecessor).is_err()) {
                Some((_, operand)) => fail(operand.at, "this entry's block does not branch to the phi's block"),
                None => {
                    let (edges, listed) = (incoming.len(), entries.len());
                    fail(
                        statement.at,
                        format!(
                            "a phi needs one entry for each of the {edges} edges into its block; this has {listed}"
                        ),
                    )
                }
            };
        }
        let text = self.reader.text;
        // Lists and expressions that are written twice are two pieces of syntax, and are taken to be equal.
        let differs = |first: Atom, second: Atom| match (first, second) {
            (Atom::Global(first), Atom::Global(second)) | (Atom::WideInt(first), Atom::WideInt(second)) => {
                first.name(text) != second.name(text)
            }
            (Atom::List(..), Atom::List(..)) | (Atom::Expression(_), Atom::Expression(_)) => false,
            _ => first != second,
        };
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0 && differs(pair[0].1.atom, pair[1].1.atom)) {
            Some(pair) => fail(pair[1].1.at, "the phi has another value for this block already"),
            None => Ok(()),
        }
    }
}
