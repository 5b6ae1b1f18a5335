//! The `rules!` macro. `stepwell_passes::simplify` documents its syntax and re-exports it.

mod parse;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::parse::{Rule, Term};

/// The ops whose result type does not follow from their operands.
const CASTS: [&str; 14] = [
    "ExtUI",
    "ExtSI",
    "TruncI",
    "ExtF",
    "TruncF",
    "Bitcast",
    "Repack",
    "PtrToInt",
    "IntToPtr",
    "SpaceCast",
    "SIToFP",
    "UIToFP",
    "FPToSI",
    "FPToUI",
];
/// The ops whose operands a pattern matches in either order.
const COMMUTATIVE: [&str; 9] = ["AddI", "MulI", "AndI", "OrI", "XOrI", "MinSI", "MaxSI", "MinUI", "MaxUI"];

/// Turns one-line rules into a `RuleSet`, as one `match` on the opcode of the root.
#[proc_macro]
pub fn rules(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let (head, rules) = match parse::rule_set(input.into()) {
        Ok(parsed) => parsed,
        Err(message) => return quote!(compile_error!(#message);).into(),
    };
    let mut roots: Vec<(&Ident, TokenStream)> = Vec::new();
    for rule in &rules {
        let Term::Op { opcode, .. } = &rule.pattern else { continue };
        if !roots.iter().any(|root| root.0 == opcode) {
            roots.push((opcode, TokenStream::new()));
        }
        roots.iter_mut().filter(|root| root.0 == opcode).for_each(|root| root.1.extend(attempts(rule)));
    }
    let (opcodes, bodies): (Vec<_>, Vec<_>) = roots.into_iter().unzip();
    let descriptions = rules.iter().map(|rule| {
        let (name, pattern) = (rule.name.to_string(), describe(&rule.pattern));
        let (has_guard, reads) = (rule.guard.to_string() != "true", reads_properties(&rule.pattern));
        quote!(simplify::Rule { name: #name, pattern: #pattern, has_guard: #has_guard, reads_properties: #reads })
    });
    quote! {
        #[allow(non_upper_case_globals, irrefutable_let_patterns, unused_variables, clippy::all)]
        #head: simplify::RuleSet = simplify::RuleSet {
            slots: 0 #(| 1 << #opcodes.slot())*,
            rules: &[#(#descriptions),*],
            apply: |s, op| {
                match s.body.opcode(op) {
                    #(#opcodes => {
                        let ty = s.body.ty(s.body.result(op));
                        let bits = ty.scalar_bits().unwrap_or(0);
                        #bodies
                    })*
                    _ => {}
                }
                simplify::Rewrite::Keep
            },
        };
    }
    .into()
}

/// One `if` for each order in which the pattern's commutative ops may have their operands.
fn attempts(rule: &Rule) -> TokenStream {
    let (name, guard, result) = (rule.name.to_string(), &rule.guard, build(&rule.result, &quote!(ty)));
    let attempt = |pattern| {
        let mut matcher = Matcher::default();
        matcher.op(&pattern, &format_ident!("op"));
        let tests = matcher.tests;
        quote! {
            if #(#tests &&)* (#guard) {
                s.note_rule(#name);
                return simplify::Rewrite::With(#result);
            }
        }
    };
    orders(&rule.pattern).into_iter().map(attempt).collect()
}

fn orders(term: &Term) -> Vec<Term> {
    let Term::Op { opcode, props, operands, alias } = term else { return vec![term.clone()] };
    let mut lists = vec![Vec::new()];
    for choices in operands.iter().map(orders) {
        lists = lists
            .iter()
            .flat_map(|list| choices.iter().map(|choice| [&list[..], std::slice::from_ref(choice)].concat()))
            .collect();
    }
    // Constants are always on the right.
    if COMMUTATIVE.iter().any(|name| opcode == name) && !matches!(operands[1], Term::Const(_) | Term::Literal(_)) {
        lists.extend(lists.clone().into_iter().map(|list| list.into_iter().rev().collect()));
    }
    lists
        .into_iter()
        .map(|operands| Term::Op { opcode: opcode.clone(), props: props.clone(), operands, alias: alias.clone() })
        .collect()
}

#[derive(Default)]
struct Matcher {
    tests: Vec<TokenStream>,
    bound: Vec<Ident>,
}

impl Matcher {
    fn op(&mut self, term: &Term, op: &Ident) {
        let Term::Op { opcode, props, operands, .. } = term else { return };
        let values: Vec<_> =
            (0..operands.len()).map(|index| format_ident!("value_{}_{index}", self.tests.len())).collect();
        self.tests.push(quote!(let [#(#values),*] = *s.body.operands(#op)));
        self.tests.extend(props.as_ref().map(|props| match opcode.to_string().as_str() {
            "CmpI" => quote!(let #props = s.predicate(#op)),
            _ => quote!(let #props = s.body.raw_props(#op)),
        }));
        operands.iter().zip(&values).for_each(|(operand, value)| self.value(operand, value));
    }

    fn value(&mut self, term: &Term, value: &Ident) {
        match term {
            Term::Variable(name) if self.bound.contains(name) => self.tests.push(quote!(#name == #value)),
            Term::Variable(name) => {
                self.bound.push(name.clone());
                self.tests.push(quote!(let #name = #value));
            }
            Term::Literal(number) => self.tests.push(quote!(s.const_int(#value) == Some(#number))),
            Term::Const(name) => self.tests.push(quote!(let Some(#name) = s.const_int(#value))),
            Term::Op { opcode, alias, .. } => {
                let op = format_ident!("op_{}", self.tests.len());
                self.tests.push(quote!(let Some(#op) = s.def_as(#value, #opcode)));
                alias.iter().for_each(|alias| self.value(&Term::Variable(alias.clone()), value));
                self.op(term, &op);
            }
            Term::Code(_) => self.tests.push(quote!(compile_error!("a pattern cannot hold code"))),
        }
    }
}

/// The type of a term, where its variables decide it.
fn type_of(term: &Term) -> Option<TokenStream> {
    match term {
        Term::Variable(name) => Some(quote!(s.body.ty(#name))),
        Term::Op { opcode, .. } if opcode == "CmpI" => Some(quote!(simplify::Type::I1)),
        Term::Op { opcode, operands, .. } if !CASTS.iter().any(|name| opcode == name) => {
            operands.iter().skip(usize::from(opcode == "Select")).find_map(type_of)
        }
        _ => None,
    }
}

/// Code that builds a term, which has type `expected` unless it has one of its own.
fn build(term: &Term, expected: &TokenStream) -> TokenStream {
    let (opcode, props, operands) = match term {
        Term::Variable(name) => return quote!(#name),
        Term::Code(code) => return quote!({ #code }),
        Term::Literal(number) | Term::Const(number) => {
            return quote!({ let (ty, number) = (#expected, #number); s.constant(ty, number) });
        }
        Term::Op { opcode, props, operands, .. } => (opcode, props, operands),
    };
    let ty = type_of(term).unwrap_or(expected.clone());
    let changes_type = opcode == "CmpI" || CASTS.iter().any(|name| opcode == name);
    let operand_type = operands.iter().find_map(type_of).filter(|_| changes_type).unwrap_or(ty.clone());
    let operands = operands.iter().map(|operand| build(operand, &operand_type));
    let props = props.as_ref().map_or(quote!(0), |props| quote!((#props) as u64));
    quote!({
        let (operands, ty, props) = ([#(#operands),*], #ty, #props);
        simplify::Build::emit(s, #opcode, &operands, ty, props)
    })
}

fn reads_properties(term: &Term) -> bool {
    matches!(term, Term::Op { props, operands, .. } if props.is_some() || operands.iter().any(reads_properties))
}

/// The pattern as data, from which tests build instances.
fn describe(term: &Term) -> TokenStream {
    match term {
        Term::Variable(name) => quote!(simplify::Pattern::Variable(stringify!(#name))),
        Term::Literal(number) => quote!(simplify::Pattern::Literal(#number)),
        Term::Const(_) | Term::Code(_) => quote!(simplify::Pattern::Const),
        Term::Op { opcode, operands, .. } => {
            let operands = operands.iter().map(describe);
            quote!(simplify::Pattern::Op(#opcode, &[#(#operands),*]))
        }
    }
}
