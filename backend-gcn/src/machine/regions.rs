//! Runs of blocks with one way in and one way out. A value that is live after such a run, and that the run does
//! not mention, is live in all of it, so liveness crosses a thousand diamonds or nested loops in a few steps.

use smallvec::SmallVec;

/// The search for one region looks at no more blocks or inner regions than this.
const MOST_STEPS: usize = 48;

#[derive(Clone, Copy)]
struct Link {
    /// The first block of the least region that ends where this block begins; the block itself if there is none.
    start: u32,
    /// A block further along that chain, chosen so that a search takes logarithmic time.
    jump: u32,
    length: u32,
}

pub struct Regions {
    pub predecessors: Vec<SmallVec<[u32; 4]>>,
    links: Vec<Link>,
}

impl Regions {
    pub fn new(predecessors: Vec<SmallVec<[u32; 4]>>) -> Self {
        // The earliest and the latest successor of each block. One with none spoils any region around it.
        let mut reach = vec![None; predecessors.len()];
        for (to, all_from) in (0..).zip(&predecessors) {
            all_from.iter().for_each(|&from| reach[from as usize].get_or_insert((to, to)).1 = to);
        }
        let mut regions = Regions { links: Vec::with_capacity(predecessors.len()), predecessors };
        for block in 0..reach.len() as u32 {
            let link =
                regions.find_start(block, &reach).map_or(Link { start: block, jump: block, length: 0 }, |start| {
                    let parent = regions.links[start as usize];
                    let far = regions.links[parent.jump as usize];
                    let is_balanced =
                        parent.length - far.length == far.length - regions.links[far.jump as usize].length;
                    Link {
                        start,
                        jump: if is_balanced && parent.length != 0 { far.jump } else { start },
                        length: parent.length + 1,
                    }
                });
            regions.links.push(link);
        }
        regions
    }

    fn find_start(&self, end: u32, reach: &[Option<(u32, u32)>]) -> Option<u32> {
        let earliest_entry = |block: u32| {
            let all_from = &self.predecessors[block as usize];
            all_from
                .iter()
                .try_fold(block.checked_sub(1)?, |earliest, &from| (from < end).then_some(earliest.min(from)))
        };
        let (mut needed, mut block) = (earliest_entry(end)?, end);
        for _ in 0..MOST_STEPS {
            let inner = if block == end { end } else { self.furthest(block, needed) };
            if inner == block {
                block -= 1;
                let (first, _) = reach[block as usize].filter(|&(_, last)| last <= end)?;
                needed = needed.min(first.checked_sub(1)?);
            } else {
                block = inner;
            }
            if block == needed {
                return Some(block);
            }
            needed = needed.min(earliest_entry(block)?);
        }
        None
    }

    /// The start of the longest run of regions that ends where `block` begins and starts no earlier than `least`.
    #[inline]
    pub fn furthest(&self, mut block: u32, least: u32) -> u32 {
        loop {
            let Link { start, jump, .. } = self.links[block as usize];
            if start == block || start < least {
                return block;
            }
            block = if jump >= least { jump } else { start };
        }
    }
}
