mod harness;
mod images;
mod launch_files;
mod strictness;
mod waves;
