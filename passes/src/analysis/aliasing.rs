//! Whether two memory accesses may touch the same bytes.

use ranchero_ir::AddressSpace;

pub fn spaces_overlap(a: AddressSpace, b: AddressSpace) -> bool {
    let is_apart = |space| matches!(space, AddressSpace::LOCAL | AddressSpace::PRIVATE | AddressSpace::REGION);
    let reaches = |flat, other| flat == AddressSpace::FLAT && other != AddressSpace::REGION;
    a == b || reaches(a, b) || reaches(b, a) || !(is_apart(a) || is_apart(b))
}
