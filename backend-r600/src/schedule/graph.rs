//! What must come before what in one block, found in one walk from its end.

use crate::mir::{BlockData, Inst, Kind, Memory, Order, Reg};
use cranelift_entity::EntityRef;
use ranchero_r600_isa::OpcodeFlags;

pub const NONE: u32 = u32::MAX;
/// Counts as the uses of a value that leaves the block.
const LIVE_OUT: u32 = 1 << 30;
/// What a fetch adds to a path, in groups.
const FETCH_LATENCY: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub to: u32,
    /// It only overwrites a source, and a group reads before it writes.
    pub may_share_group: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    /// How many edges that lead here have not been released.
    pub waiting: u32,
    /// The longest path from here to the end of the block.
    pub height: u32,
    pub leads_to_fetch: bool,
    /// How often each result is read, and how far away the last reader of any is.
    pub uses: [u32; 4],
    pub lifetime: u32,
    edges: (u32, u32),
}

/// A register or a memory, as the instructions after this point use it.
#[derive(Clone, Copy)]
struct Place {
    next_write: u32,
    /// A list in `Graph::readers`, of those before that write.
    first_reader: u32,
    last_reader: u32,
    uses: u32,
}

impl Place {
    const UNUSED: Place = Place { next_write: NONE, first_reader: NONE, last_reader: 0, uses: 0 };
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The registers that are live at the start, with how often each is read.
    pub live_in: Vec<(Reg, u32)>,
    edges: Vec<Edge>,
    /// The memories, then the registers.
    places: Vec<Place>,
    readers: Vec<(u32, u32)>,
}

impl Graph {
    pub fn new(reg_count: usize) -> Graph {
        Graph { places: vec![Place::UNUSED; Memory::COUNT + reg_count], ..Graph::default() }
    }

    #[inline]
    pub fn edges(&self, node: u32) -> std::ops::Range<usize> {
        let (start, end) = self.nodes[node as usize].edges;
        start as usize..end as usize
    }

    #[inline]
    pub fn edge(&self, index: usize) -> Edge {
        self.edges[index]
    }

    pub fn build(&mut self, block: &BlockData) {
        let place_of = |reg: Reg| Memory::COUNT + reg.index();
        self.nodes.clear();
        self.nodes.resize(block.insts.len(), Node::default());
        self.edges.clear();
        self.readers.clear();
        for &reg in &block.live_out {
            self.places[place_of(reg)] = Place { uses: LIVE_OUT, last_reader: LIVE_OUT, ..Place::UNUSED };
        }
        for (index, inst) in block.insts.iter().enumerate().rev() {
            let (this, first_edge) = (index as u32, self.edges.len());
            let mut node = Node::default();
            for (lane, reg) in inst.results.iter().enumerate().filter_map(|(lane, reg)| Some((lane, reg.expand()?))) {
                let Place { uses, last_reader, .. } = self.write(place_of(reg), this);
                (node.uses[lane], node.lifetime) = (uses, node.lifetime.max(last_reader.saturating_sub(this)));
            }
            inst.read().for_each(|reg| self.read(place_of(reg), this, true));
            match inst.order {
                Order::Free => {}
                Order::Reads(memory) => self.read(memory.index(), this, false),
                Order::Writes(memory) => _ = self.write(memory.index(), this),
                Order::Barrier => {
                    [Memory::Global, Memory::Local].iter().for_each(|memory| _ = self.write(memory.index(), this))
                }
            }
            for edge in &self.edges[first_edge..] {
                let next = &mut self.nodes[edge.to as usize];
                next.waiting += 1;
                node.height = node.height.max(next.height + if edge.may_share_group { 0 } else { latency(inst) });
                node.leads_to_fetch |= next.leads_to_fetch;
            }
            node.leads_to_fetch |= matches!(inst.kind, Kind::Fetch(_));
            self.nodes[index] = Node { edges: (first_edge as u32, self.edges.len() as u32), ..node };
        }
        self.live_in.clear();
        self.places[..Memory::COUNT].fill(Place::UNUSED);
        let mut forget = |reg: Reg| match std::mem::replace(&mut self.places[place_of(reg)], Place::UNUSED).uses {
            0 => {}
            uses => self.live_in.push((reg, uses)),
        };
        block.live_out.iter().copied().for_each(&mut forget);
        block.insts.iter().for_each(|inst| inst.read().chain(inst.written()).for_each(&mut forget));
    }

    /// Gives what was known of the place's later uses.
    #[inline]
    fn write(&mut self, place: usize, this: u32) -> Place {
        let later = std::mem::replace(&mut self.places[place], Place { next_write: this, ..Place::UNUSED });
        let mut link = later.first_reader;
        while let Some(&(to, next)) = self.readers.get(link as usize) {
            self.edges.push(Edge { to, may_share_group: false });
            link = next;
        }
        if later.next_write != NONE {
            self.edges.push(Edge { to: later.next_write, may_share_group: false });
        }
        later
    }

    #[inline]
    fn read(&mut self, place: usize, this: u32, may_share_group: bool) {
        let place = &mut self.places[place];
        if place.next_write != NONE && place.next_write != this {
            self.edges.push(Edge { to: place.next_write, may_share_group });
        }
        self.readers.push((this, std::mem::replace(&mut place.first_reader, self.readers.len() as u32)));
        (place.uses, place.last_reader) = (place.uses + 1, place.last_reader.max(this));
    }
}

fn latency(inst: &Inst) -> u32 {
    match inst.kind {
        Kind::Fetch(_) => FETCH_LATENCY,
        Kind::Alu(_) if inst.opcode.flags().contains(OpcodeFlags::RETURNS) => 2,
        Kind::Alu(_) | Kind::Wide(_) => 1,
        _ => 0,
    }
}
