//! Packs code objects for several processors into the offload bundle that clang embeds in a HIP program.

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const ALIGN: usize = 4096;
/// The format wants an entry for the host, which is empty.
const HOST: &str = "host-x86_64-unknown-linux-gnu-";

/// Each object comes with its target ID.
pub fn bundle(objects: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let devices = objects.iter().map(|(id, bytes)| (format!("hipv4-amdgcn-amd-amdhsa--{id}"), &bytes[..]));
    let entries: Vec<_> = [(HOST.to_owned(), &[][..])].into_iter().chain(devices).collect();
    let mut out = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut end = out.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in &entries {
        let offset = end.next_multiple_of(ALIGN);
        out.extend([offset, bytes.len(), id.len()].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        out.extend(id.bytes());
        end = offset + bytes.len();
    }
    for (_, bytes) in entries {
        out.resize(out.len().next_multiple_of(ALIGN), 0);
        out.extend(bytes);
    }
    out
}
