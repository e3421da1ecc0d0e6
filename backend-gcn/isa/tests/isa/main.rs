mod assembly;
mod hazards;
mod processors;
mod round_trips;
mod samples;
