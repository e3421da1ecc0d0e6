//! Global memory: named regions with nothing between them, so that every stray access is a fault.

use crate::elf::{Object, Section};
use crate::{Argument, Fault};
use std::ops::Range;

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn to_bytes(bits: u64, bytes: &mut [u8]) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}

pub struct Region {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    pub is_writable: bool,
}

impl Region {
    #[inline]
    pub fn range(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let start = usize::try_from(address.checked_sub(self.address)?).ok()?;
        Some(start..start.checked_add(size).filter(|&end| end <= self.bytes.len())?)
    }
}

pub struct Memory {
    /// In the order of their addresses.
    regions: Vec<Region>,
    is_32_bit: bool,
}

impl Memory {
    pub fn new(is_32_bit: bool) -> Memory {
        Memory { regions: Vec::new(), is_32_bit }
    }

    /// Finds a region a place, and gives its address. A 64-bit one begins just below a multiple of 4 GiB, so that a
    /// lost carry shows.
    pub fn add(&mut self, name: String, bytes: Vec<u8>, is_writable: bool) -> u64 {
        let end = self.regions.last().map_or(0, |last| last.address + last.bytes.len() as u64);
        let address = if self.is_32_bit {
            (end + (1 << 20)).next_multiple_of(1 << 20)
        } else {
            (end + (1 << 36)).next_multiple_of(1 << 36) - 256
        };
        self.insert(Region { name, address, bytes, is_writable });
        address
    }

    pub fn insert(&mut self, region: Region) {
        self.regions.insert(self.index_at(region.address).map_or(0, |index| index + 1), region);
    }

    /// Adds the object's loaded sections that `include` picks, at their own addresses.
    pub fn add_sections(&mut self, object: &Object, include: impl Fn(&Section) -> bool) {
        for section in object.sections.iter().filter(|it| it.is_loaded && !it.bytes.is_empty() && include(it)) {
            let Section { name, address, bytes, is_writable, .. } = section;
            self.insert(Region {
                name: name.clone(),
                address: *address,
                bytes: bytes.clone(),
                is_writable: *is_writable,
            });
        }
    }

    /// Adds the arguments that have contents, and gives an address for each argument: zero for the others.
    pub fn add_arguments(&mut self, arguments: &[Argument]) -> Vec<u64> {
        let add = |(index, argument): (usize, &Argument)| match argument.contents() {
            Some(contents) => self.add(format!("argument {index}"), contents.bytes.clone(), true),
            None => 0,
        };
        arguments.iter().enumerate().map(add).collect()
    }

    #[inline]
    fn index_at(&self, address: u64) -> Option<usize> {
        self.regions.partition_point(|region| region.address <= address).checked_sub(1)
    }

    /// The last region that begins at or below the address.
    #[inline]
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.index_at(address).map(|index| &self.regions[index])
    }

    /// A fault reads as the rest of a sentence about the instruction: "reads past argument 0, ...".
    #[inline]
    pub fn read(&self, address: u64, size: usize) -> Result<&[u8], Fault> {
        let bytes = self.region_at(address).and_then(|region| Some(&region.bytes[region.range(address, size)?]));
        bytes.ok_or_else(|| self.describe_stray("reads", address))
    }

    /// The bytes to overwrite.
    #[inline]
    pub fn write(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        match self.index_at(address).and_then(|index| Some((index, self.regions[index].range(address, size)?))) {
            Some((index, range)) if self.regions[index].is_writable => Ok(&mut self.regions[index].bytes[range]),
            Some((index, _)) => Err(format!("writes to {}, which is read-only", self.regions[index].name)),
            None => Err(self.describe_stray("writes", address)),
        }
    }

    #[cold]
    fn describe_stray(&self, verb: &str, address: u64) -> Fault {
        let distance = |region: &&Region| match address.checked_sub(region.address) {
            Some(offset) => offset.saturating_sub(region.bytes.len() as u64),
            None => region.address - address,
        };
        match self.regions.iter().min_by_key(distance).filter(|region| distance(region) < 1 << 19) {
            Some(region) if address < region.address => {
                format!("{verb} {} bytes before {}", region.address - address, region.name)
            }
            Some(Region { name, address: start, bytes, .. }) => {
                format!("{verb} past {name}, at byte {} of {}", address - start, bytes.len())
            }
            None => format!("{verb} the address {address:#x}, which is in no buffer"),
        }
    }
}
