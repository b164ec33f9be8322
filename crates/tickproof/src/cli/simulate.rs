//! `tickproof simulate`: one run of a network of timed automata, at random or by hand.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use report::text;
use syntax::Diagnostic;
use timed::{Choice, Network, Simulation, Time, Window};

use super::{BAD_INPUT, Failure, print, stderr_has_colour, tell};
use crate::inputs::Inputs;
use crate::kinds::timed::load_one;
use crate::{Rejected, Request, Setting, TimedOptions};

const DEADLOCK: &str = "deadlock: no transition is possible, now or later";
const COMMANDS: &str = "Type a transition's number, perhaps with a delay (`2`, `2 7/2`); nothing for a random one; \
                        `back` to undo; `quit` to see the run.";

#[derive(clap::Args)]
pub struct Arguments {
    /// An UPPAAL or TChecker model
    file: PathBuf,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many transitions a random run takes
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    steps: u32,
    /// Choose each transition by hand
    #[arg(short, long, conflicts_with = "steps")]
    interactive: bool,
    /// Give a constant another value, as in N=5
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Setting>,
    /// Print the run as JSON
    #[arg(long, conflicts_with = "interactive")]
    json: bool,
}

enum Ending {
    Stopped,
    Deadlock,
    /// The model breaks its own rules.
    Error(String),
    /// The user wants the run without its last transition.
    Back,
}

pub fn run(arguments: &Arguments) -> Result<u8, Failure> {
    let timed = TimedOptions { set: arguments.set.clone(), ..TimedOptions::default() };
    let mut inputs = Inputs::default();
    let loaded = load_one(&Request { timed, ..Request::new(&arguments.file) }, &mut inputs);
    let refusal = |diagnostics| Failure::from(Rejected { diagnostics, sources: inputs.sources.clone() });
    let cannot = |reason| refusal(Diagnostic::plain(format!("cannot simulate: {reason}")).into());
    let uppaal::Loaded { network, obstacle, .. } = loaded.map_err(refusal)?;
    obstacle.map_or(Ok(()), |reason| Err(cannot(reason)))?;
    tell(&inputs.warnings.render(&inputs.sources, stderr_has_colour()));

    let mut history = Vec::new();
    let (run, ending) = loop {
        let drive = |simulation: &mut Simulation| match arguments.interactive {
            true => by_hand(&network, simulation, &mut history),
            false => Ok(at_random(simulation, arguments.steps)),
        };
        let (run, ending) = timed::simulate(&network, arguments.seed, drive).map_err(cannot)?;
        match ending? {
            Ending::Back => _ = history.pop(),
            ending => break (run, ending),
        }
    };
    let (sentence, status) = match ending {
        Ending::Deadlock => (Some(DEADLOCK.into()), 0),
        Ending::Error(error) => (Some(format!("error: {error}")), BAD_INPUT),
        Ending::Stopped | Ending::Back => (None, 0),
    };
    let trace = network.describe_run(&run, sentence);
    print(|out| {
        if arguments.json {
            writeln!(out, "{}", serde_json::to_string(&trace)?)
        } else {
            text::write_trace(out, &trace)
        }
    })?;
    Ok(status)
}

fn at_random(simulation: &mut Simulation, steps: u32) -> Ending {
    for _ in 0..steps {
        let choices = simulation.choices();
        let Some((choice, delay)) = simulation.pick(&choices) else { return Ending::Deadlock };
        if let Err(error) = simulation.take(&choice, &delay) {
            return Ending::Error(error);
        }
    }
    Ending::Stopped
}

/// Takes the transitions of `history` again, and then asks for more.
fn by_hand(network: &Network, simulation: &mut Simulation, history: &mut Vec<(Choice, Time)>) -> io::Result<Ending> {
    if let Err(error) = history.iter().try_for_each(|(choice, delay)| simulation.take(choice, delay)) {
        return Ok(Ending::Error(error));
    }
    if history.is_empty() {
        print(|out| writeln!(out, "{COMMANDS}"))?;
    }
    loop {
        let choices = simulation.choices();
        print(|out| write_menu(out, network, simulation, &choices))?;
        let mut line = Vec::new();
        let is_over = io::stdin().lock().read_until(b'\n', &mut line)? == 0;
        let line = String::from_utf8_lossy(&line);
        let wanted = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["back" | "b"] => return Ok(Ending::Back),
            ref words if is_over || matches!(words, ["quit" | "q"]) => {
                return Ok(if choices.is_empty() { Ending::Deadlock } else { Ending::Stopped });
            }
            [] => simulation.pick(&choices).ok_or(DEADLOCK.to_string()),
            [number] => requested(&choices, number, None),
            [number, delay] => requested(&choices, number, Some(delay)),
            _ => Err(COMMANDS.into()),
        };
        match wanted {
            Ok((choice, delay)) => match simulation.take(&choice, &delay) {
                Ok(()) => history.push((choice, delay)),
                Err(error) => return Ok(Ending::Error(error)),
            },
            Err(problem) => print(|out| writeln!(out, "{problem}"))?,
        }
    }
}

fn requested(choices: &[Choice], number: &str, delay: Option<&str>) -> Result<(Choice, Time), String> {
    let choice = number.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?)).ok_or(COMMANDS)?;
    let delay = delay.map_or(Some(choice.window.simplest()), parse_time).ok_or(COMMANDS)?;
    if !choice.window.contains(&delay) {
        return Err(format!("Transition {number} is possible {}, not after {delay}.", describe(&choice.window)));
    }
    Ok((choice.clone(), delay))
}

/// `3`, `3.5` or `7/2`.
fn parse_time(text: &str) -> Option<Time> {
    let (numerator, denominator) = match (text.split_once('/'), text.split_once('.')) {
        (Some((numerator, denominator)), _) => (numerator.parse::<u32>().ok()?, denominator.parse::<u32>().ok()?),
        (_, Some((whole, part))) => (format!("{whole}{part}").parse().ok()?, 10u32.checked_pow(part.len() as u32)?),
        _ => (text.parse().ok()?, 1),
    };
    (denominator > 0).then(|| Time::new(numerator.into(), denominator.into()))
}

fn describe(Window { earliest, earliest_excluded, latest, latest_excluded }: &Window) -> String {
    let opening = if *earliest_excluded { '(' } else { '[' };
    match latest {
        Some(latest) if latest.is_zero() => "at once".into(),
        Some(latest) if latest == earliest => format!("after {latest}"),
        Some(latest) => format!("after {opening}{earliest}, {latest}{}", if *latest_excluded { ')' } else { ']' }),
        None => format!("after {opening}{earliest}, ∞)"),
    }
}

fn write_menu(out: &mut impl Write, network: &Network, simulation: &Simulation, choices: &[Choice]) -> io::Result<()> {
    let values = network.describe_configuration(&simulation.configuration());
    let values: Vec<_> = values.iter().map(|value| format!("{} = {}", value.name, value.value)).collect();
    writeln!(out, "\n{}", values.join(", "))?;
    for (number, choice) in (1..).zip(choices) {
        let action = |&taken| {
            let outcome::Action { actor, from, to, text, .. } = network.describe_move(taken);
            format!("{actor}: {} -> {} {text}", from.unwrap_or_default(), to.unwrap_or_default()).trim_end().to_owned()
        };
        let actions: Vec<_> = choice.moves.iter().map(action).collect();
        let warning = if choice.error.is_some() { ", and an error" } else { "" };
        writeln!(out, "{number:4}  {}  ({}{warning})", actions.join(" with "), describe(&choice.window))?;
    }
    if choices.is_empty() {
        writeln!(out, "{DEADLOCK}")?;
    }
    write!(out, "> ")
}
