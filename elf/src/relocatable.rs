//! Writes an [`Object`] as a relocatable ELF file, the input of a linker.

use crate::object::{Contents, check_names, elf_error};
use crate::{Object, SectionKind};
use object::write::elf::{Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};
use ranchero_ir::{Linkage, Result};
use std::collections::BTreeMap;

/// A relocation against a local symbol names the symbol's section instead, as an assembler's does.
enum Referent {
    Section(usize),
    Symbol(usize),
}

impl Object {
    pub fn into_relocatable(mut self) -> Result<Vec<u8>> {
        check_names(&self)?;
        let groups = self.groups();
        let referents = self.resolve_locals();
        let is_rela = self.header.has_explicit_addends;
        let relocation_prefix = if is_rela { ".rela" } else { ".rel" };
        let relocation_names: Vec<_> =
            self.sections.iter().map(|contents| format!("{relocation_prefix}{}", contents.section.name)).collect();
        let mut file =
            Vec::with_capacity(self.sections.iter().map(|contents| contents.bytes.len()).sum::<usize>() + 2048);
        let mut writer = Writer::new(Endianness::Little, self.header.is_64, &mut file);

        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let group_name = (!groups.is_empty()).then(|| writer.add_section_name(b".group"));
        let mut group_places = Vec::new();
        for members in groups.values() {
            let count = members.iter().map(|&member| 1 + usize::from(!self.sections[member].fixups.is_empty())).sum();
            writer.reserve_section_index();
            group_places.push((writer.reserve_comdat(count), count));
        }
        let mut places = Vec::new();
        for (contents, relocation_name) in self.sections.iter().zip(&relocation_names) {
            let (index, name) =
                (writer.reserve_section_index(), writer.add_section_name(contents.section.name.as_bytes()));
            let offset = writer.reserve(contents.bytes.len() as u64, contents.align);
            let relocations = (!contents.fixups.is_empty())
                .then(|| (writer.reserve_section_index(), writer.add_section_name(relocation_name.as_bytes())));
            places.push((index, name, offset, relocations));
        }

        writer.reserve_null_symbol_index();
        let mut section_symbols = vec![None; self.sections.len()];
        let mut listed_sections = Vec::new();
        let mut is_listed: Vec<_> = self.symbols.iter().map(|entry| entry.linkage != Linkage::Private).collect();
        for referent in referents.iter().flatten() {
            match *referent {
                Referent::Section(section) if section_symbols[section].is_none() => {
                    section_symbols[section] = Some(writer.reserve_symbol_index(Some(places[section].0)));
                    listed_sections.push(places[section].0);
                }
                Referent::Section(_) => {}
                Referent::Symbol(symbol) => is_listed[symbol] = true,
            }
        }
        groups.keys().for_each(|&signature| is_listed[signature] = true);
        let mut order: Vec<_> = (0..self.symbols.len()).filter(|&symbol| is_listed[symbol]).collect();
        order.sort_by_key(|&symbol| !self.symbols[symbol].is_local());
        let local_count =
            writer.symbol_count() + order.partition_point(|&symbol| self.symbols[symbol].is_local()) as u32;
        let mut indices = vec![SymbolIndex(0); self.symbols.len()];
        let mut names = Vec::new();
        for &symbol in &order {
            let entry = &self.symbols[symbol];
            indices[symbol] = writer.reserve_symbol_index(entry.section.map(|section| places[section].0));
            names.push(writer.add_string(entry.name.as_bytes()));
        }
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.require_strtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab().map_err(elf_error)?;
        let with_fixups = || self.sections.iter().enumerate().filter(|(_, contents)| !contents.fixups.is_empty());
        let mut relocation_offsets = vec![0; self.sections.len()];
        for (section, contents) in with_fixups() {
            relocation_offsets[section] = writer.reserve_relocations(contents.fixups.len(), is_rela);
        }
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab().map_err(elf_error)?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.header.for_file(elf::ET_REL)).map_err(elf_error)?;
        for members in groups.values() {
            writer.write_comdat_header();
            for &member in members {
                let (index, _, _, relocations) = places[member];
                writer.write_comdat_entry(index);
                relocations.into_iter().for_each(|(index, _)| writer.write_comdat_entry(index));
            }
        }
        for (contents, place) in self.sections.iter().zip(&places) {
            writer.pad_until(place.2);
            writer.write(&contents.bytes);
        }
        writer.write_null_symbol();
        listed_sections.into_iter().for_each(|section| _ = writer.write_symbol(&section_symbol(section)));
        for (&symbol, name) in order.iter().zip(names) {
            let entry = &self.symbols[symbol];
            let section = entry.section.map(|section| places[section].0.0);
            writer.write_symbol(&entry.to_elf(
                writer.string_offset(Some(name)),
                section,
                entry.offset,
                entry.is_local(),
            ));
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        for (section, contents) in with_fixups() {
            writer.write_align_relocation();
            for (fixup, referent) in contents.fixups.iter().zip(&referents[section]) {
                let SymbolIndex(r_sym) = match *referent {
                    Referent::Section(section) => section_symbols[section].unwrap_or_default(),
                    Referent::Symbol(symbol) => indices[symbol],
                };
                let r_type = elf::RelocationType(fixup.kind as u32);
                writer
                    .write_relocation(is_rela, &Rel { r_offset: fixup.offset, r_sym, r_type, r_addend: fixup.addend });
            }
        }
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((&signature, (offset, count)), name) in groups.keys().zip(group_places).zip(group_name.iter().cycle()) {
            writer.write_comdat_section_header(*name, symtab, indices[signature], offset, count);
        }
        for ((contents, (index, name, offset, relocations)), at) in
            self.sections.iter().zip(places).zip(relocation_offsets)
        {
            let group_flag = if contents.section.comdat.is_some() { elf::SHF_GROUP } else { elf::SectionFlags(0) };
            let header = section_header(contents, writer.section_name_offset(Some(name)), 0, offset);
            writer.write_section_header(&SectionHeader { sh_flags: header.sh_flags | group_flag, ..header });
            if let Some((_, name)) = relocations {
                writer.write_relocation_section_header(name, index, symtab, at, contents.fixups.len(), is_rela);
            }
        }
        writer.write_symtab_section_header(local_count);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }

    /// The sections of each COMDAT, by the symbol that names it.
    fn groups(&mut self) -> BTreeMap<usize, Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for section in 0..self.sections.len() {
            let Some(comdat) = self.sections[section].section.comdat.clone() else { continue };
            let is_new = self.symbols.len();
            let signature = self.intern(&comdat);
            if signature == is_new {
                (self.symbols[signature].linkage, self.symbols[signature].section) = (Linkage::Internal, Some(section));
            }
            groups.entry(signature).or_default().push(section);
        }
        groups
    }

    /// Decides what each fixup names, and moves its addend into the bytes where the ABI keeps it there.
    fn resolve_locals(&mut self) -> Vec<Vec<Referent>> {
        let resolve = |Contents { bytes, fixups, .. }: &mut Contents| {
            let mut referents = Vec::with_capacity(fixups.len());
            for fixup in fixups {
                let entry = &self.symbols[fixup.symbol];
                referents.push(match entry.section.filter(|_| entry.is_local() && !fixup.kind.uses_got()) {
                    Some(section) => {
                        fixup.addend += entry.offset as i64;
                        Referent::Section(section)
                    }
                    None => Referent::Symbol(fixup.symbol),
                });
                if !self.header.has_explicit_addends {
                    Contents::patch(bytes, fixup, fixup.addend as u64);
                }
            }
            referents
        };
        self.sections.iter_mut().map(resolve).collect()
    }
}

fn section_symbol(SectionIndex(section): SectionIndex) -> Sym {
    let (st_info, st_other) = (elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_SECTION), elf::STV_DEFAULT.into());
    Sym { section: Some(section), st_name: 0, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value: 0, st_size: 0 }
}

pub(crate) fn section_header(contents: &Contents, sh_name: u32, sh_addr: u64, sh_offset: u64) -> SectionHeader {
    let kind = contents.section.kind;
    SectionHeader {
        sh_name,
        sh_type: kind.elf_type(),
        sh_flags: kind.elf_flags(),
        sh_addr,
        sh_offset,
        sh_size: contents.size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: contents.align,
        sh_entsize: if matches!(kind, SectionKind::Constructors | SectionKind::Destructors) { 8 } else { 0 },
    }
}
