//! Names, target IDs, ELF flags and occupancy.

use ranchero_gcn_isa::*;

#[test]
fn target_ids_survive_the_elf_flags() {
    for id in ["gfx600", "gfx803", "gfx900", "gfx900:xnack-", "gfx906:sramecc+:xnack-", "gfx9-generic"] {
        let processor = Processor::from_name(id).unwrap();
        assert_eq!(Processor::from_elf_flags(processor.elf_flags(true), true).unwrap().target_id(), id);
    }
    assert_eq!(Processor::from_name("gfx906:sramecc+:xnack-").unwrap().elf_flags(true), 0xe2f);
    assert_eq!(Processor::from_name("polaris10"), Processor::from_name("gfx803"));
}

#[test]
fn refuses_other_processors_and_settings() {
    assert!(Processor::from_name("gfx1030").unwrap_err().contains("not supported"));
    assert!(Processor::from_name("gfx803:xnack+").unwrap_err().contains("not a setting"));
}

#[test]
fn registers_limit_occupancy() {
    let processor = Processor::from_name("gfx900").unwrap();
    assert_eq!([24, 25, 64, 65, 129].map(|vgprs| processor.occupancy(vgprs, 16)), [10, 9, 4, 3, 1]);
    assert_eq!([80, 81, 101].map(|sgprs| processor.occupancy(4, sgprs)), [10, 9, 7]);
}
