//! Markdown tables, and the figures in them.

use crate::measure::Measurement;

/// Prints each row as it arrives, since a suite may take minutes.
pub struct Table {
    columns: usize,
}

impl Table {
    pub fn start(title: &str, headings: &[&str]) -> Table {
        println!("\n### {title}\n\n| {} |", headings.join(" | "));
        println!("|---|{}", "--:|".repeat(headings.len() - 1));
        Table { columns: headings.len() }
    }

    /// Cells left off the end are blank.
    pub fn row(&self, cells: impl IntoIterator<Item = String>) {
        let mut cells: Vec<String> = cells.into_iter().map(|cell| cell.replace('|', "\\|")).collect();
        cells.resize(self.columns, String::new());
        println!("| {} |", cells.join(" | "));
    }
}

pub fn seconds(value: f64) -> String {
    match value {
        ..0.01 => format!("{:.1} ms", value * 1e3),
        ..1.0 => format!("{:.0} ms", value * 1e3),
        _ => format!("{value:.2} s"),
    }
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.0} MB", bytes / 1e6)
}

pub fn ratio(value: f64) -> String {
    if value < 10.0 { format!("{value:.2}x") } else { format!("{value:.0}x") }
}

/// Wall time, CPU time and peak memory. A run that was cut short gives lower bounds.
pub fn costs(run: &Measurement) -> [String; 3] {
    let mark = if run.status.is_none() { "> " } else { "" };
    [seconds(run.wall_seconds), seconds(run.cpu_seconds), megabytes(run.peak_bytes)].map(|cell| format!("{mark}{cell}"))
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// Tickproof beside one peer, row by row, with the geometric means of the ratios.
pub struct Comparison {
    table: Table,
    speeds: Vec<f64>,
    memories: Vec<f64>,
}

impl Comparison {
    pub fn start(title: &str, peer: &str) -> Comparison {
        let peer_wall = format!("{peer} wall");
        let headings = ["Model", "Wall", "CPU", "Memory", &peer_wall, "CPU", "Memory", "Faster (CPU)", "Smaller"];
        Comparison { table: Table::start(title, &headings), speeds: Vec::new(), memories: Vec::new() }
    }

    /// A row counts towards the means if `counted`, the peer ran, and Tickproof finished.
    pub fn row(&mut self, name: &str, ours: &Measurement, theirs: Option<&Measurement>, counted: bool) {
        let mut cells = vec![if counted { name.to_owned() } else { format!("{name} (not in the mean)") }];
        cells.extend(costs(ours));
        if let Some(theirs) = theirs {
            cells.extend(costs(theirs));
            if ours.status.is_some() {
                let (speed, memory) = (theirs.cpu_seconds / ours.cpu_seconds, theirs.peak_bytes / ours.peak_bytes);
                let mark = if theirs.status.is_none() { "> " } else { "" };
                cells.extend([speed, memory].map(|value| format!("{mark}{}", ratio(value))));
                if counted {
                    self.speeds.push(speed);
                    self.memories.push(memory);
                }
            }
        }
        self.table.row(cells);
    }

    pub fn finish(self) {
        let lowest = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
        let summaries = [("Geometric mean", geometric_mean as fn(&[f64]) -> f64), ("Lowest", lowest)];
        for (name, summary) in summaries.into_iter().filter(|_| self.speeds.len() > 1) {
            let mut cells = vec![format!("**{name} of {} rows**", self.speeds.len())];
            cells.resize(7, String::new());
            cells.extend([summary(&self.speeds), summary(&self.memories)].map(ratio));
            self.table.row(cells);
        }
    }
}
