//! Alternation makes several rules of one text. All `[a|b]` in a rule vary together; so do all
//! `[[a|b]]`, independently of the former.

use super::error;
use ranchero_ir::Result;
use smallvec::SmallVec;

const MAX_VARIANTS: usize = 1024;

struct Piece<'a> {
    /// Plain text is a piece with one choice.
    choices: SmallVec<[&'a str; 4]>,
    axis: Option<usize>,
}

pub struct Template<'a> {
    text: &'a str,
    pieces: SmallVec<[Piece<'a>; 8]>,
    counts: [usize; 2],
}

impl<'a> Template<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let (mut pieces, mut counts) = (SmallVec::new(), [0; 2]);
        let (mut plain, mut position) = (0, 0);
        while let Some(length) = memchr::memchr2(b'[', b'#', &text.as_bytes()[position..]) {
            let open = position + length;
            if text[open..].starts_with('#') {
                position = text[open..].find('\n').map_or(text.len(), |length| open + length);
                continue;
            }
            let axis = usize::from(text[open..].starts_with("[["));
            let first = open + 1 + axis;
            let close = text[first..].find(']').map(|length| first + length);
            let close = close.filter(|&close| text[close..].starts_with(["]", "]]"][axis]));
            let close = close.ok_or_else(|| error(open, "this alternation is not closed"))?;
            let choices: SmallVec<_> = text[first..close].split('|').map(str::trim).collect();
            if counts[axis] != 0 && counts[axis] != choices.len() {
                let message = format!("this has {} choices, but an earlier one has {}", choices.len(), counts[axis]);
                return Err(error(open, message));
            }
            counts[axis] = choices.len();
            pieces.push(Piece { choices: SmallVec::from_slice(&[&text[plain..open]]), axis: None });
            pieces.push(Piece { choices, axis: Some(axis) });
            position = close + 1 + axis;
            plain = position;
        }
        pieces.push(Piece { choices: SmallVec::from_slice(&[&text[plain..]]), axis: None });
        let template = Template { text, pieces, counts: counts.map(|count| count.max(1)) };
        if template.count() > MAX_VARIANTS {
            return Err(error(0, format!("a rule may have at most {MAX_VARIANTS} variants")));
        }
        Ok(template)
    }

    pub fn count(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// The pieces of a variant's text, in order.
    pub fn pieces(&self, variant: usize) -> impl Iterator<Item = &'a str> {
        let indices = [variant / self.counts[1], variant % self.counts[1]];
        self.pieces.iter().map(move |piece| piece.choices[piece.axis.map_or(0, |axis| indices[axis])])
    }

    pub fn write(&self, variant: usize, out: &mut String) {
        out.clear();
        out.extend(self.pieces(variant));
    }

    /// Where an offset into a variant's text lies in the template's.
    pub fn source_offset(&self, variant: usize, mut offset: usize) -> usize {
        for piece in self.pieces(variant) {
            if offset < piece.len() {
                return piece.as_ptr() as usize - self.text.as_ptr() as usize + offset;
            }
            offset -= piece.len();
        }
        self.text.len()
    }
}
