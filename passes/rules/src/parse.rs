//! The syntax of rules.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::quote;

/// A pattern or a result.
#[derive(Clone)]
pub enum Term {
    Variable(Ident),
    Literal(TokenStream),
    /// `Const(name)` in a pattern, `Const(expression)` in a result.
    Const(TokenStream),
    /// `alias @ Opcode[props](operands)`.
    Op {
        opcode: Ident,
        props: Option<TokenStream>,
        operands: Vec<Term>,
        alias: Option<Ident>,
    },
    /// `{ expression }`.
    Code(TokenStream),
}

pub struct Rule {
    pub name: Ident,
    pub pattern: Term,
    pub guard: TokenStream,
    pub result: Term,
}

fn is_punct(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

/// The declaration before the first `;`, and the rules after it.
pub fn rule_set(input: TokenStream) -> Result<(TokenStream, Vec<Rule>), String> {
    let tokens: Vec<_> = input.into_iter().collect();
    let mut statements = tokens.split(|token| is_punct(token, ';')).filter(|statement| !statement.is_empty());
    let head = stream(statements.next().ok_or("expected `static NAME;`")?);
    let parse = |tokens| {
        rule(tokens).ok_or_else(|| format!("expected `name: PATTERN [if GUARD] => RESULT`, found `{}`", stream(tokens)))
    };
    Ok((head, statements.map(parse).collect::<Result<_, _>>()?))
}

fn rule(tokens: &[TokenTree]) -> Option<Rule> {
    let [TokenTree::Ident(name), _colon, rest @ ..] = tokens else { return None };
    let arrow = rest.windows(2).position(|pair| is_punct(&pair[0], '=') && is_punct(&pair[1], '>'))?;
    let (pattern, guard) =
        match rest[..arrow].iter().position(|token| matches!(token, TokenTree::Ident(word) if word == "if")) {
            Some(keyword) => (&rest[..keyword], stream(&rest[keyword + 1..arrow])),
            None => (&rest[..arrow], quote!(true)),
        };
    let pattern = term(pattern).filter(|pattern| matches!(pattern, Term::Op { .. }))?;
    Some(Rule { name: name.clone(), pattern, guard, result: term(&rest[arrow + 2..])? })
}

fn term(tokens: &[TokenTree]) -> Option<Term> {
    use TokenTree::{Group, Ident, Literal};
    Some(match tokens {
        [Ident(name)] => Term::Variable(name.clone()),
        [Literal(_)] | [_, Literal(_)] => Term::Literal(stream(tokens)),
        [Group(code)] if code.delimiter() == Delimiter::Brace => Term::Code(code.stream()),
        [Ident(word), Group(inner)] if word == "Const" => Term::Const(inner.stream()),
        [Ident(name), at, rest @ ..] if is_punct(at, '@') => {
            let Term::Op { opcode, props, operands, .. } = term(rest)? else { return None };
            Term::Op { opcode, props, operands, alias: Some(name.clone()) }
        }
        [Ident(opcode), props @ .., Group(operands)] => {
            let props = if let [Group(props)] = props { Some(props.stream()) } else { None };
            let operands: Vec<_> = operands.stream().into_iter().collect();
            let operands = operands.split(|token| is_punct(token, ',')).filter(|operand| !operand.is_empty());
            Term::Op {
                opcode: opcode.clone(),
                props,
                operands: operands.map(term).collect::<Option<_>>()?,
                alias: None,
            }
        }
        _ => return None,
    })
}
