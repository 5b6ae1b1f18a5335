//! `--verify-diagnostics`: comments such as `// expected-error @+1 {{text}}`.

use stepwell::Error;
use stepwell::ir::Source;

const MARK: &str = "expected-error";

/// The line that the comment on line `own` speaks of, and the text that the message must hold.
fn expectation(own: u32, line: &str) -> Option<(Option<u32>, &str)> {
    let (place, rest) = line.split_once(MARK)?.1.split_once("{{")?;
    let offset = match place.trim() {
        "" => Some(0),
        "@below" => Some(1),
        "@above" => Some(-1),
        place => place.strip_prefix('@').and_then(|offset| offset.parse().ok()),
    };
    Some((offset.and_then(|offset| own.checked_add_signed(offset)), rest.rsplit_once("}}")?.0))
}

/// Fails unless the source expects exactly the error that it got, if any.
pub(super) fn check(source: Source<'_>, mut error: Option<&Error>) -> Result<(), String> {
    let mut faults = Vec::new();
    for (own, (line, text)) in
        (1..).zip(source.text.lines()).filter_map(|(own, line)| Some((own, expectation(own, line)?)))
    {
        let is_met =
            |error: &mut &Error| error.place().map(|place| place.line) == line && error.message().contains(text);
        if error.take_if(is_met).is_none() {
            faults.push(format!("{}:{own}:1: error: the expected error \"{text}\" did not occur", source.name));
        }
    }
    faults.extend(error.map(Error::to_string));
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}
