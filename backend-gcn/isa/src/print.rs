//! Instructions as text, in llc's syntax.

use crate::Register;
use std::fmt;

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let file = if self.is_vgpr() { 'v' } else { 's' };
        write!(f, "{file}[{}:{}]", self.index(), self.index() + u32::from(self.count) - 1)
    }
}
