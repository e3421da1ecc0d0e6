//! Content hashes, wide enough that equal hashes can stand for equal contents.

use std::hash::Hash;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

pub type Key = u128;

pub fn key_of(value: &impl Hash) -> Key {
    key_from(|hasher| value.hash(hasher))
}

pub fn key_from(feed: impl FnOnce(&mut Xxh3Default)) -> Key {
    let mut hasher = Xxh3Default::new();
    feed(&mut hasher);
    hasher.digest128()
}

pub fn key_of_bytes(bytes: &[u8]) -> Key {
    xxh3_128(bytes)
}
