//! Orders each block into ALU groups, fetch clauses and writes, from the top down, and chooses each result's channel.
//!
//! The longest path goes first among the oldest ready instructions. One that needs a further register may pass
//! older ones only while few are live, so the pressure stays near that of the order that the block came in.

mod alu;
mod graph;
mod group;

use crate::mir::{BlockData, Inst, Issue, Kind, Mir, Operand, Reg, RegInfo};
use alu::Effects;
use cranelift_entity::{EntityRef, PrimaryMap};
use graph::Graph;
use group::Group;
use ranchero_ir::{Error, Location, Result};
use ranchero_r600_isa::{self as isa, Channel, Locks, Processor};

/// How many ready instructions compete for a group, and how far after the oldest they may stand.
const CANDIDATES: usize = 16;
const WINDOW_WORDS: usize = 32;
/// How many dwords may be live beyond the peak of the unscheduled code, and the least limit: eight registers leave
/// room for about as many waves as a SIMD can hold.
const SPARE_DWORDS: u32 = 6;
const MIN_LIMIT: u32 = 32;
/// How many more a fetch may take to join a clause.
const SPARE_FETCHED_DWORDS: u32 = 8;
/// An instruction this near to the oldest may issue even if it could wait.
const REACH: u32 = 32;

#[derive(Clone, Copy)]
struct RegState {
    uses_left: u32,
    /// The group that last wrote it, and how the next one reads that.
    stamp: u32,
    forward: isa::Operand,
}

/// The ALU clause being filled.
#[derive(Default)]
struct Clause {
    size: usize,
    locks: Locks,
    /// What `AR` holds, and the instruction that it was loaded for, until that has issued.
    index: Option<Operand>,
    indexing: Option<u32>,
    /// The LDS operation of the last group, whose result the next must take.
    queued: Option<u32>,
    /// If the last group wrote a private array: whether through `AR`.
    array_writes: Option<bool>,
}

/// A set of the block's instructions.
#[derive(Default)]
struct Ready {
    words: Vec<u64>,
    count: u32,
}

impl Ready {
    #[inline]
    fn set(&mut self, node: u32, is_ready: bool) {
        let (word, bit) = (&mut self.words[node as usize / 64], 1 << (node % 64));
        self.count = self.count + u32::from(is_ready) - u32::from(*word & bit != 0);
        *word = if is_ready { *word | bit } else { *word & !bit };
    }

    /// Those within the window that begins at `oldest`, in order.
    #[inline]
    fn from(&self, oldest: u32) -> impl Iterator<Item = u32> + '_ {
        let words = (oldest / 64..).zip(&self.words[oldest as usize / 64..]).take(WINDOW_WORDS);
        let members = words.flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros())
        });
        members.take(self.count as usize)
    }
}

const ALU: usize = 0;
const FETCH: usize = 1;
const WRITE: usize = 2;

struct Scheduler<'a> {
    processor: &'static Processor,
    regs: &'a mut PrimaryMap<Reg, RegInfo>,
    states: Vec<RegState>,
    /// How many dwords may be live before instructions must keep their order, and before fetches must.
    limit: u32,
    fetch_limit: u32,
    graph: Graph,
    insts: Vec<Inst>,
    out: Vec<Inst>,
    is_placed: Vec<bool>,
    oldest: u32,
    remaining: u32,
    ready: [Ready; 3],
    candidates: Vec<u32>,
    /// The height below which an instruction can wait without making the block longer.
    urgent_height: u32,
    /// The test of the block's branch, which stands in its last group.
    branch: Option<u32>,
    /// By channel, up to the last group, and in all, with the group being filled.
    live: [u32; 4],
    pressure: u32,
    /// Numbers the groups. Only neighbours in one clause have consecutive numbers.
    stamp: u32,
    clause: Clause,
    group: Group,
    effects: Effects,
}

/// At most about `budget` dwords are to be live at once.
pub fn schedule(mir: &mut Mir, processor: &'static Processor, budget: u32) -> Result<()> {
    let limit = (mir.peak_pressure + SPARE_DWORDS).next_multiple_of(4).max(MIN_LIMIT).min(budget);
    let mut scheduler = Scheduler {
        processor,
        states: vec![RegState { uses_left: 0, stamp: 0, forward: isa::Operand::PreviousScalar }; mir.regs.len()],
        limit,
        fetch_limit: (limit + SPARE_FETCHED_DWORDS).min(budget),
        graph: Graph::new(mir.regs.len()),
        regs: &mut mir.regs,
        insts: Vec::new(),
        out: Vec::new(),
        is_placed: Vec::new(),
        oldest: 0,
        remaining: 0,
        ready: Default::default(),
        candidates: Vec::new(),
        urgent_height: 0,
        branch: None,
        live: [0; 4],
        pressure: 0,
        stamp: 1,
        clause: Clause::default(),
        group: Group::default(),
        effects: Effects::default(),
    };
    mir.blocks.values_mut().filter(|block| !block.insts.is_empty()).try_for_each(|block| scheduler.block(block))
}

impl Scheduler<'_> {
    fn block(&mut self, block: &mut BlockData) -> Result<()> {
        self.begin(block);
        while self.remaining > 0 || self.clause.queued.is_some() {
            self.gather_candidates();
            let is_bound_to_clause = self.clause.queued.is_some() || self.clause.indexing.is_some();
            let has_issued = !is_bound_to_clause && self.should_fetch() && self.issue_outside_alu()
                || self.issue_group()
                || self.issue_outside_alu();
            if !has_issued {
                let name = self.insts[self.oldest as usize].opcode.name();
                return Err(Error::internal(Location::default(), format!("no group can hold a {name}")));
            }
        }
        block.insts = std::mem::take(&mut self.out);
        Ok(())
    }

    fn begin(&mut self, block: &mut BlockData) {
        self.graph.build(block);
        self.insts = std::mem::take(&mut block.insts);
        let count = self.insts.len();
        self.out.reserve(count + count / 4);
        self.is_placed.clear();
        self.is_placed.resize(count, false);
        self.ready.iter_mut().for_each(|ready| ready.words.resize(count / 64 + 1, 0));
        self.branch = self.insts[count - 1].is_branch().then_some(count as u32 - 1);
        (self.oldest, self.remaining, self.live) = (0, count as u32, [0; 4]);
        self.pressure = self.graph.live_in.len() as u32;
        for index in 0..self.graph.live_in.len() {
            let (reg, uses) = self.graph.live_in[index];
            self.states[reg.index()].uses_left = uses;
            let channel = self.choose_channel(reg);
            self.live[channel.index()] += 1;
        }
        self.end_clause();
        (0..count as u32).for_each(|node| self.note_if_ready(node));
    }

    fn choose_channel(&mut self, reg: Reg) -> Channel {
        let emptiest =
            || Channel::ALL.into_iter().rev().min_by_key(|channel| self.live[channel.index()]).unwrap_or_default();
        *self.regs[reg].channel.get_or_insert_with(emptiest)
    }

    fn class(&self, node: u32) -> usize {
        match self.insts[node as usize].kind {
            Kind::Alu(_) | Kind::Wide(_) => ALU,
            Kind::Fetch(_) => FETCH,
            _ => WRITE,
        }
    }

    #[inline]
    fn note_if_ready(&mut self, node: u32) {
        if self.graph.nodes[node as usize].waiting == 0 && Some(node) != self.branch {
            self.ready[self.class(node)].set(node, true);
        }
    }

    fn gather_candidates(&mut self) {
        let nodes = &self.graph.nodes;
        self.candidates.clear();
        self.candidates.extend(self.ready[ALU].from(self.oldest).take(CANDIDATES));
        self.candidates.sort_by_key(|&node| std::cmp::Reverse(nodes[node as usize].height));
        let tallest = self.candidates.first().map_or(0, |&node| nodes[node as usize].height);
        self.urgent_height = if self.remaining / 4 > tallest { 0 } else { tallest.saturating_sub(2) };
    }

    /// How many more dwords are live after the instruction.
    #[inline]
    fn growth(&self, node: u32) -> i32 {
        let inst = &self.insts[node as usize];
        let made = self.graph.nodes[node as usize].uses.iter().filter(|&&uses| uses > 0).count();
        let is_last_use = |(index, reg): &(usize, Reg)| {
            let earlier = inst.read().take(*index).filter(|other| other == reg).count();
            self.states[reg.index()].uses_left == earlier as u32 + 1
        };
        made as i32 - inst.read().enumerate().filter(is_last_use).count() as i32
    }

    /// Whether the ALU instruction may issue before older ones.
    #[inline]
    fn admits(&self, node: u32) -> bool {
        let inst = &self.insts[node as usize];
        let is_crowded = |channel: Channel| {
            let frees = |reg: Reg| self.states[reg.index()].uses_left == 1 && self.regs[reg].channel == Some(channel);
            4 * self.live[channel.index()] >= self.limit && !inst.read().any(frees)
        };
        let is_due = || node < self.oldest + REACH || self.graph.nodes[node as usize].height >= self.urgent_height;
        node == self.oldest
            || !inst.results[0].expand().and_then(|reg| self.regs[reg].channel).is_some_and(is_crowded)
                && (self.pressure < self.limit && is_due() || self.growth(node) <= 0)
    }

    /// A fetch clause is worth starting once no further fetch could join it soon, if all that are ready fit.
    fn should_fetch(&self) -> bool {
        let prepares_fetch = |&node: &u32| self.graph.nodes[node as usize].leads_to_fetch && self.admits(node);
        self.ready[FETCH].count > 0 && !self.candidates.iter().any(prepares_fetch) && {
            let ready = self.ready[FETCH].from(self.oldest).take(self.processor.fetch_clause_limit());
            self.class(self.oldest) == FETCH
                || self.pressure as i32 + ready.map(|node| self.growth(node)).sum::<i32>() <= self.limit as i32
        }
    }

    /// Issues the ready writes, which free registers, and then a clause of fetches.
    fn issue_outside_alu(&mut self) -> bool {
        let before = self.remaining;
        while let Some(node) = { self.ready[WRITE].from(self.oldest).next() } {
            self.issue_alone(node, Issue::NewClause);
            self.release(node, false);
        }
        let mut clause = std::mem::take(&mut self.candidates);
        clause.clear();
        clause.extend(self.ready[FETCH].from(self.oldest).take(self.processor.fetch_clause_limit()));
        let mut issue = Issue::NewClause;
        clause.retain(|&node| {
            let fits =
                node == self.oldest || self.pressure as i32 + self.growth(node).max(0) <= self.fetch_limit as i32;
            if fits {
                self.issue_alone(node, std::mem::replace(&mut issue, Issue::NewGroup));
            }
            fits
        });
        clause.iter().for_each(|&node| self.release(node, false));
        self.candidates = clause;
        if self.remaining == before {
            self.gather_candidates();
            return false;
        }
        self.end_clause();
        true
    }

    fn issue_alone(&mut self, node: u32, issue: Issue) {
        let inst = Inst { issue, ..self.insts[node as usize].clone() };
        self.take(node);
        self.release(node, true);
        for (lane, result) in inst.results.iter().enumerate() {
            result.map(|reg| self.define(reg, node, lane));
        }
        self.out.push(inst);
    }

    /// Marks the instruction as placed, and its sources as read.
    #[inline]
    fn take(&mut self, node: u32) {
        self.ready[self.class(node)].set(node, false);
        self.is_placed[node as usize] = true;
        self.remaining -= 1;
        while self.is_placed[self.oldest as usize] && self.oldest as usize + 1 < self.insts.len() {
            self.oldest += 1;
        }
        for reg in self.insts[node as usize].read() {
            let uses_left = &mut self.states[reg.index()].uses_left;
            *uses_left -= 1;
            if *uses_left == 0 {
                self.live[self.regs[reg].channel.unwrap_or_default().index()] -= 1;
                self.pressure -= 1;
            }
        }
        self.pressure += self.graph.nodes[node as usize].uses.iter().filter(|&&uses| uses > 0).count() as u32;
    }

    #[inline]
    fn define(&mut self, reg: Reg, node: u32, lane: usize) {
        let (uses, channel) = (self.graph.nodes[node as usize].uses[lane], self.choose_channel(reg));
        self.states[reg.index()].uses_left = uses;
        self.live[channel.index()] += u32::from(uses > 0);
    }

    /// Releases the edges that allow their ends into the same group, or the others.
    #[inline]
    fn release(&mut self, node: u32, into_same_group: bool) {
        for index in self.graph.edges(node) {
            let edge = self.graph.edge(index);
            if edge.may_share_group == into_same_group {
                self.graph.nodes[edge.to as usize].waiting -= 1;
                self.note_if_ready(edge.to);
                if into_same_group && self.graph.nodes[edge.to as usize].waiting == 0 && self.class(edge.to) == ALU {
                    self.candidates.push(edge.to);
                }
            }
        }
    }
}
