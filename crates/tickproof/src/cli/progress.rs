//! A line of figures on standard error, while a search runs on a terminal.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use engine::Control;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use report::text::count;

const PERIOD: Duration = Duration::from_millis(250);

/// Runs `work`, which must print only inside [`ProgressBar::suspend`].
pub fn with_progress<T>(control: &Control, work: impl FnOnce(&ProgressBar) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work(&ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is well formed");
    let line = &ProgressBar::no_length().with_style(style);
    let (running, finished) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                line.set_message(figures(control));
            }
        });
        let _running = running;
        work(line)
    });
    line.finish_and_clear();
    result
}

fn figures(control: &Control) -> String {
    let (seconds, states) = (control.elapsed().as_secs_f64(), control.states());
    let (states, rate) = (count(states), count((states as f64 / seconds) as u64));
    format!("{seconds:.0} s, {states} states, {rate} a second, {}", HumanBytes(control.memory()))
}
