//! The table of `ranchero build --report`.

use ranchero::{KernelChange, KernelReport};

const HEADINGS: [&str; 8] = ["output", "kernel", "VGPRs", "SGPRs", "LDS", "scratch", "waves", "bytes"];

fn figures(kernel: &KernelReport) -> [i64; 6] {
    [kernel.vgprs, kernel.sgprs, kernel.lds_bytes, kernel.scratch_bytes, kernel.occupancy, kernel.code_bytes]
        .map(i64::from)
}

pub fn table(kernels: &[KernelChange]) -> String {
    let row = |KernelChange { output, now, before }: &KernelChange| {
        let pairs = figures(now).into_iter().zip(figures(before.as_ref().unwrap_or(now)));
        let cells = pairs
            .map(|(now, before)| if now == before { now.to_string() } else { format!("{now} ({:+})", now - before) });
        [output.clone(), now.name.escape_debug().to_string()].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let rows: Vec<_> = [HEADINGS.map(String::from).into()].into_iter().chain(kernels.iter().map(row)).collect();
    let widths: [usize; 8] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &Vec<String>| {
        let pad =
            |(column, (cell, width))| if column < 2 { format!("{cell:width$}") } else { format!("{cell:>width$}") };
        row.iter().zip(widths).enumerate().map(pad).collect::<Vec<_>>().join("  ") + "\n"
    };
    rows.iter().map(line).collect()
}
