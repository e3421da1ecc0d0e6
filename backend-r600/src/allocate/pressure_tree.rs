//! The pressure at each point, as spills lower it over whole ranges. A segment tree keeps that logarithmic.

use super::liveness::Range;

/// Node 1 is the root, and the leaves are the second half. Each node holds how far its greatest pressure lies above
/// its parent's, so the sum down to a node is the greatest pressure under it.
pub struct PressureTree(Vec<i32>);

impl PressureTree {
    pub fn new(pressures: &[u32]) -> PressureTree {
        let width = pressures.len().next_power_of_two();
        let mut tree = PressureTree(vec![0; 2 * width]);
        tree.0[width..].iter_mut().zip(pressures).for_each(|(leaf, &pressure)| *leaf = pressure as i32);
        (1..width).rev().for_each(|node| tree.lift(node));
        tree
    }

    fn lift(&mut self, node: usize) {
        let most = self.0[2 * node].max(self.0[2 * node + 1]);
        self.0[2 * node] -= most;
        self.0[2 * node + 1] -= most;
        self.0[node] += most;
    }

    fn whole(&self) -> Range {
        Range { start: 0, end: self.0.len() as u32 / 2 }
    }

    pub fn exceeds(&self, range: Range, budget: u32) -> bool {
        self.exceeds_under(1, self.whole(), range, budget as i32)
    }

    fn exceeds_under(&self, node: usize, span: Range, range: Range, budget: i32) -> bool {
        let room = budget - self.0[node];
        room < 0
            && span.meets(range)
            && (range.contains(span)
                || halves(node, span).any(|(node, span)| self.exceeds_under(node, span, range, room)))
    }

    pub fn lower(&mut self, range: Range) {
        self.lower_under(1, self.whole(), range);
    }

    fn lower_under(&mut self, node: usize, span: Range, range: Range) {
        if range.contains(span) {
            self.0[node] -= 1;
        } else if span.meets(range) {
            halves(node, span).for_each(|(node, span)| self.lower_under(node, span, range));
            self.lift(node);
        }
    }
}

fn halves(node: usize, Range { start, end }: Range) -> impl Iterator<Item = (usize, Range)> {
    let middle = start.midpoint(end);
    [(2 * node, Range { start, end: middle }), (2 * node + 1, Range { start: middle, end })].into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_list() {
        let mut pressures: Vec<u32> = (0..11).map(|point| 100 + point * 7 % 5).collect();
        let mut tree = PressureTree::new(&pressures);
        let ranges = || (0..11).flat_map(|start| (start + 1..=11).map(move |end| Range { start, end }));
        for lowered in ranges() {
            tree.lower(lowered);
            pressures[lowered.start as usize..lowered.end as usize].iter_mut().for_each(|pressure| *pressure -= 1);
            for range in ranges() {
                let most = *pressures[range.start as usize..range.end as usize].iter().max().unwrap();
                assert!(tree.exceeds(range, most - 1) && !tree.exceeds(range, most), "{range:?}");
            }
        }
    }
}
