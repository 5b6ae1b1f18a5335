//! A subset of LLVM's FileCheck, so that the tests need only Rust.
//!
//! It has `CHECK`, `-NEXT`, `-SAME`, `-NOT`, `-DAG`, `-LABEL`, `-EMPTY` and `-COUNT-n`, `{{regex}}`, `[[NAME:regex]]`
//! and `[[NAME]]`, and the flags `--check-prefix`, `--check-prefixes`, `--implicit-check-not` and `--input-file`.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use regex_lite::{Regex, escape};

type Outcome<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Next,
    Same,
    Not,
    Dag,
    Label,
}

#[derive(Clone)]
struct Check {
    kind: Kind,
    pattern: String,
    line: usize,
}

pub fn main(arguments: &[&str], input: &str) -> Outcome<()> {
    let read = |path: &str| fs::read_to_string(path).map_err(|error| format!("{path}: {error}"));
    let (mut script, mut input) = (String::new(), input.to_owned());
    let (mut prefixes, mut never, mut arguments) = (Vec::new(), Vec::new(), arguments.iter().copied());
    while let Some(argument) = arguments.next() {
        if !argument.starts_with('-') {
            script = read(argument)?;
            continue;
        }
        let (flag, value) = argument.split_once('=').unwrap_or_else(|| (argument, arguments.next().unwrap_or("")));
        match flag.trim_start_matches('-') {
            "check-prefix" | "check-prefixes" => prefixes.extend(value.split(',')),
            "implicit-check-not" => never.push(Check { kind: Kind::Not, pattern: value.to_owned(), line: 0 }),
            "input-file" => input = read(value)?,
            _ => return Err(format!("FileCheck has no flag `{flag}`")),
        }
    }
    check(&script, if prefixes.is_empty() { &["CHECK"] } else { &prefixes }, &never, &input)
}

fn squeeze_blanks(text: &str) -> String {
    Regex::new("[ \t]+").expect("the regex is valid").replace_all(text, " ").replace('\r', "")
}

fn read_checks(script: &str, prefixes: &[&str]) -> Outcome<Vec<Check>> {
    let directive = format!(r"(?:^|[^\w-])({})(-[A-Z]+(?:-\d+)?)?:(.*)", prefixes.join("|"));
    let directive = Regex::new(&directive).map_err(|error| error.to_string())?;
    let (mut checks, mut unused) = (Vec::new(), prefixes.to_vec());
    for (line, text) in (1..).zip(script.lines()).filter(|(_, text)| !text.contains("RUN:")) {
        let Some(parts) = directive.captures(text) else { continue };
        let (kind, count, pattern) = match (parts.get(2).map_or("", |suffix| suffix.as_str()), parts[3].trim()) {
            ("-EMPTY", _) => (Kind::Same, 1, "{{\\n$}}"),
            (_, "") => return Err(format!("line {line}: the pattern is empty")),
            ("", pattern) => (Kind::Plain, 1, pattern),
            ("-NEXT", pattern) => (Kind::Next, 1, pattern),
            ("-SAME", pattern) => (Kind::Same, 1, pattern),
            ("-NOT", pattern) => (Kind::Not, 1, pattern),
            ("-DAG", pattern) => (Kind::Dag, 1, pattern),
            ("-LABEL", pattern) => (Kind::Label, 1, pattern),
            (suffix, pattern) if let Some(Ok(count)) = suffix.strip_prefix("-COUNT-").map(str::parse) => {
                (Kind::Plain, count, pattern)
            }
            _ => continue,
        };
        unused.retain(|prefix| **prefix != parts[1]);
        checks.extend(std::iter::repeat_n(Check { kind, pattern: squeeze_blanks(pattern), line }, count));
    }
    unused.first().map_or(Ok(checks), |prefix| Err(format!("no line has the prefix `{prefix}`")))
}

fn check(script: &str, prefixes: &[&str], never: &[Check], input: &str) -> Outcome<()> {
    let (checks, input) = (read_checks(script, prefixes)?, squeeze_blanks(input));
    let mut matcher = Matcher { input: &input, variables: HashMap::new(), never };
    let mut start = 0;
    // A label bounds the input of the checks before it.
    for section in checks.split_inclusive(|check| check.kind == Kind::Label) {
        let label = section.last().filter(|last| last.kind == Kind::Label);
        let end =
            label.map_or(Ok(input.len()), |label| matcher.require(label, start..input.len()).map(|found| found.end))?;
        matcher.section(section, start..end)?;
        start = end;
    }
    matcher.refuse(&mut Vec::new(), start..input.len())
}

struct Matcher<'a> {
    input: &'a str,
    variables: HashMap<String, String>,
    never: &'a [Check],
}

impl Matcher<'_> {
    fn section(&mut self, checks: &[Check], Range { mut start, end }: Range<usize>) -> Outcome<()> {
        let mut absent = Vec::new();
        for group in checks.chunk_by(|a, b| a.kind == Kind::Dag && b.kind == Kind::Dag) {
            let check = &group[0];
            if check.kind == Kind::Not {
                absent.push(check);
                continue;
            }
            let found = self.in_any_order(group, start..end)?;
            let lines_apart = self.input[start..found.start].matches('\n').count();
            if check.kind == Kind::Next && lines_apart != 1 || check.kind == Kind::Same && lines_apart != 0 {
                return Err(self.fault(check, "is on the wrong line", start));
            }
            self.refuse(&mut absent, start..found.start)?;
            start = found.end;
        }
        self.refuse(&mut absent, start..end)
    }

    /// The span of matches, which do not overlap, of all these checks.
    fn in_any_order(&mut self, checks: &[Check], within: Range<usize>) -> Outcome<Range<usize>> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for check in checks {
            let mut found = self.require(check, within.clone())?;
            while let Some(other) = taken.iter().find(|other| other.start < found.end && found.start < other.end) {
                found = self.require(check, other.end..within.end)?;
            }
            taken.push(found);
        }
        Ok(taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(within))
    }

    fn refuse(&mut self, absent: &mut Vec<&Check>, within: Range<usize>) -> Outcome<()> {
        for check in absent.drain(..).chain(self.never) {
            if let Some(found) = self.find(check, within.clone())? {
                return Err(self.fault(check, "must not occur", found.start));
            }
        }
        Ok(())
    }

    fn require(&mut self, check: &Check, within: Range<usize>) -> Outcome<Range<usize>> {
        self.find(check, within.clone())?.ok_or_else(|| self.fault(check, "was not found", within.start))
    }

    fn find(&mut self, check: &Check, mut within: Range<usize>) -> Outcome<Option<Range<usize>>> {
        let (regex, names) = self.compile(&check.pattern).map_err(|error| format!("line {}: {error}", check.line))?;
        while let Some(groups) = regex.captures_at(&self.input[..within.end], within.start) {
            let whole = groups.get(0).expect("a match has a whole").range();
            let mut bound = HashMap::new();
            let texts = names.iter().enumerate().map(|(index, name)| (name, &groups[format!("v{index}").as_str()]));
            if texts
                .into_iter()
                .all(|(name, text)| *bound.entry(name.clone()).or_insert_with(|| text.to_owned()) == text)
            {
                self.variables.extend(bound);
                return Ok(Some(whole));
            }
            within.start = self.input.ceil_char_boundary(whole.start + 1).min(within.end);
        }
        Ok(None)
    }

    /// The regex of a pattern, and the variable of each group `v0`, `v1`... A use on the defining line is a group too.
    fn compile(&self, mut pattern: &str) -> Outcome<(Regex, Vec<String>)> {
        let (mut regex, mut groups) = ("(?m)".to_owned(), Vec::<(String, String)>::new());
        while let Some(first) = pattern.chars().next() {
            let close = match pattern.as_bytes() {
                [b'{', b'{', ..] => "}}",
                [b'[', b'[', next, ..] if *next != b'[' => "]]",
                _ => {
                    regex += &escape(&first.to_string());
                    pattern = &pattern[first.len_utf8()..];
                    continue;
                }
            };
            let (inside, rest) = split_at_close(&pattern[2..], close).ok_or(format!("`{close}` is missing"))?;
            pattern = rest;
            let on_this_line = || groups.iter().find(|group| group.0 == inside).map(|group| (inside, group.1.as_str()));
            if close == "}}" {
                regex += &format!("(?:{inside})");
            } else if let Some((name, part)) = inside.split_once(':').or_else(on_this_line) {
                regex += &format!("(?P<v{}>{part})", groups.len());
                groups.push((name.to_owned(), part.to_owned()));
            } else {
                regex += &escape(self.variables.get(inside).ok_or(format!("`{inside}` is not defined"))?);
            }
        }
        Ok((Regex::new(&regex).map_err(|error| error.to_string())?, groups.into_iter().map(|group| group.0).collect()))
    }

    fn fault(&self, check: &Check, what: &str, at: usize) -> String {
        let line_start = self.input[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let shown: Vec<_> = self.input[line_start..].lines().take(40).collect();
        format!("line {}: `{}` {what}; the input from there is:\n{}", check.line, check.pattern, shown.join("\n"))
    }
}

/// Splits at the first `close` that is outside the regex's own brackets.
fn split_at_close<'a>(text: &'a str, close: &str) -> Option<(&'a str, &'a str)> {
    let (open, shut) = if close == "}}" { ('{', '}') } else { ('[', ']') };
    let (mut depth, mut is_escaped) = (0, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            _ if depth <= 0 && text[at..].starts_with(close) => return Some((&text[..at], &text[at + 2..])),
            '\\' => is_escaped = true,
            _ => depth += i32::from(c == open) - i32::from(c == shut),
        }
    }
    None
}

/// A checker that passed everything would make every other test worthless.
pub fn test_itself() -> Outcome<()> {
    let input = "f:\n  a = add b, b\n  c = mul a, d\n\ng:\n  ret c\n";
    let cases = [
        ("C: add\nC-NEXT: mul\nC-SAME: d\nC-EMPTY:", true),
        ("C: mul\nC: add", false),
        ("C: f:\nC-NEXT: mul", false),
        ("C: add\nC-SAME: mul", false),
        ("C: f:\nC-EMPTY:", false),
        ("C: f:\nC-NOT: mul\nC: ret", false),
        ("C: g:\nC-NOT: mul", true),
        ("C-DAG: mul\nC-DAG: add\nC: ret", true),
        ("C-DAG: add\nC-DAG: add", false),
        ("C-LABEL: f:\nC: ret\nC-LABEL: g:", false),
        ("C-COUNT-2: =", true),
        ("C-COUNT-3: =", false),
        ("C: [[X:[a-z]]] = add\nC: mul [[X]], {{[a-d]{1}}}", true),
        ("C: [[X:[a-z]]] = add\nC: ret [[X]]", false),
        ("C: add [[X:.]], [[X]]", true),
        ("C: mul [[X:.]], [[X]]", false),
        ("D: add", false),
    ];
    let is_wrong = |case: &&(&str, bool)| check(case.0, &["C"], &[], input).is_ok() != case.1;
    cases.iter().find(is_wrong).map_or(Ok(()), |case| Err(format!("the wrong verdict on:\n{}", case.0)))
}
