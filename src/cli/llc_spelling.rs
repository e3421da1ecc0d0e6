//! Rewrites llc's way of writing options into clap's, and drops those that only tune llc's own passes.

use std::ffi::OsString;

/// None of these can change what the code means. Those marked `=` take a value.
const IGNORED: &str = "
    amdgpu-annotate-kernel-features amdgpu-atomic-optimizations amdgpu-atomic-optimizer-strategy=
    amdgpu-codegenprepare-disable-idiv-expansion amdgpu-codegenprepare-expand-div64 amdgpu-codegenprepare-mul24
    amdgpu-codegenprepare-widen-16-bit-ops amdgpu-codegenprepare-widen-constant-loads amdgpu-dce-in-ra
    amdgpu-disable-loop-alignment amdgpu-disable-unclustered-high-rp-reschedule amdgpu-dpp-combine amdgpu-early-ifcvt
    amdgpu-early-inline-all amdgpu-enable-lower-module-lds amdgpu-enable-max-ilp-scheduling-strategy
    amdgpu-enable-promote-kernel-arguments amdgpu-function-calls amdgpu-inline-max-bb= amdgpu-ir-lower-kernel-arguments
    amdgpu-load-store-vectorizer amdgpu-lower-module-lds-strategy= amdgpu-opt-exec-mask-pre-ra
    amdgpu-opt-vgpr-liverange amdgpu-prelink amdgpu-promote-alloca-to-vector-limit= amdgpu-scalar-ir-passes
    amdgpu-scalarize-global-loads amdgpu-sched-strategy= amdgpu-schedule-metric-bias= amdgpu-sdwa-peephole
    amdgpu-simplify-libcall amdgpu-spill-sgpr-to-vgpr amdgpu-sroa amdgpu-unroll-threshold-if=
    amdgpu-unroll-threshold-local= amdgpu-unroll-threshold-private= amdgpu-use-amdgpu-trackers
    amdgpu-use-divergent-register-indexing amdgpu-vgpr-index-mode asm-verbose disable-block-placement
    disable-machine-sink disable-promote-alloca-to-lds disable-promote-alloca-to-vector disable-verify
    enable-amdgpu-aa enable-ipra enable-misched enable-post-misched fast-isel global-isel global-isel-abort=
    inline-threshold= misched= misched-cluster new-reg-bank-select opaque-pointers relocation-model= simplify-mir
    structurizecfg-skip-uniform-regions unroll-threshold= vectorize-loops vectorize-slp verify-each
    enable-unsafe-fp-math enable-no-nans-fp-math enable-no-infs-fp-math enable-no-signed-zeros-fp-math
    enable-no-trapping-fp-math enable-approx-func-fp-math fp-contract=";

/// Our switches that llc also lets be set with `=true` or `=0`.
const SWITCHES: [&str; 4] = ["verify-machineinstrs", "show-mc-encoding", "print-after-all", "time-passes"];

pub fn translate(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut arguments, mut translated) = (arguments, Vec::new());
    while let Some(argument) = arguments.next() {
        let Some(option) = argument.to_str().and_then(|text| text.strip_prefix('-')).filter(|rest| !rest.is_empty())
        else {
            translated.push(argument);
            continue;
        };
        let option = option.strip_prefix('-').unwrap_or(option);
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let ignored = || IGNORED.split_ascii_whitespace().find(|entry| entry.trim_end_matches('=') == name);
        match (name, value) {
            ("", None) => translated.extend([argument].into_iter().chain(arguments.by_ref())),
            ("o", None) => translated.extend([OsString::from("-o")].into_iter().chain(arguments.next())),
            ("o" | "h" | "j" | "O" | "O0" | "O1" | "O2" | "O3", _) => translated.push(format!("-{option}").into()),
            (_, None) if name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok()) => {
                translated.push(format!("-{option}").into());
            }
            (_, Some("0" | "false")) if SWITCHES.contains(&name) => {}
            (_, Some("1" | "true")) if SWITCHES.contains(&name) => translated.push(format!("--{name}").into()),
            _ => match ignored() {
                Some(entry) if entry.ends_with('=') && value.is_none() => _ = arguments.next(),
                Some(_) => {}
                None => translated.push(format!("--{option}").into()),
            },
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    #[test]
    fn llc_options_take_two_dashes_or_vanish() {
        let line = "-mcpu gfx900 -O3 -j2 -amdgpu-sched-strategy ilp -global-isel=0 -time-passes=1 -o -x - -- -y";
        let translated = super::translate(line.split(' ').map(Into::into));
        assert_eq!(translated, ["--mcpu", "gfx900", "-O3", "-j2", "--time-passes", "-o", "-x", "-", "--", "-y"]);
    }
}
