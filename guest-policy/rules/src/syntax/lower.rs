//! From `rable`'s tree to ours. Whatever is unexpected is an error, never skipped.

use super::word::{self, Scanner};
use super::{Assignment, Command, Compound, Error, Link, MAX_DEPTH, Part, Redirect, RedirectKind};
use super::{Simple, Word, is_name};
use rable::{ListItem, ListOperator, Node, NodeKind, Span};
use std::rc::Rc;

const DECLARERS: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

pub fn parse(source: &str, depth: usize) -> Result<Command, Error> {
    if source.contains('\0') {
        return Err("it holds a NUL character".into());
    }
    // In an array `rable` takes a CR for a blank, and so what follows for a comment.
    if source.contains("\r#") && source.contains("=(") {
        return Err("it is unclear whether a `#` after a CR starts a comment".into());
    }
    let nodes = rable::parse(source, false).map_err(|error| error.message().to_owned())?;
    let offsets = (!source.is_ascii()).then(|| source.char_indices().map(|(at, _)| at).collect());
    let mut lower = Lower { source, offsets, depth, padded: None };
    let commands = nodes.into_iter().map(|node| Ok((Link::Then, lower.command(node)?)));
    Ok(Command::List(commands.collect::<Result<_, Error>>()?))
}

struct Lower<'a> {
    source: &'a str,
    /// Spans count characters. This maps them to bytes, where the two differ.
    offsets: Option<Vec<usize>>,
    depth: usize,
    /// The lines that end in white space, trimmed and sorted.
    padded: Option<Vec<&'a str>>,
}

impl<'a> Lower<'a> {
    fn text(&self, start: usize, end: usize) -> &'a str {
        let byte = |at: usize| match &self.offsets {
            Some(offsets) => offsets.get(at).copied().unwrap_or(self.source.len()),
            None => at.min(self.source.len()),
        };
        self.source.get(byte(start)..byte(end)).unwrap_or_default()
    }

    fn command(&mut self, node: Node) -> Result<Command, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
        }
        let command = self.command_at_depth(node);
        self.depth -= 1;
        command
    }

    fn command_at_depth(&mut self, Node { kind, span }: Node) -> Result<Command, Error> {
        let text = self.text(span.start, span.end).trim();
        let (body, redirects) = match kind {
            NodeKind::Empty | NodeKind::Comment { .. } => return Ok(Command::List(Vec::new())),
            NodeKind::Command { assignments, words, redirects } => {
                return self.simple(text, assignments, words, redirects).map(Command::Simple);
            }
            NodeKind::Pipeline { mut commands, .. } => {
                // `|&` after a compound leaves a bare `2>&1` among the stages.
                commands.retain(|stage| !matches!(stage.kind, NodeKind::Redirect { .. }));
                let stages = commands.into_iter().map(|stage| self.command(stage));
                return stages.collect::<Result<_, _>>().map(Command::Pipeline);
            }
            NodeKind::List { items } => return self.list(items),
            NodeKind::Negation { pipeline } => {
                return Ok(Command::Not(self.command(*pipeline)?.into()));
            }
            NodeKind::Time { pipeline, .. } => {
                return Ok(Command::Timed(text.into(), self.command(*pipeline)?.into()));
            }
            NodeKind::Function { name, body } => {
                return Ok(Command::Function(name, Rc::new(self.command(*body)?)));
            }
            NodeKind::ConditionalExpr { body, redirects } => {
                let mut words = vec![word::literal("[[")];
                self.terms(*body, &mut words)?;
                let redirects = self.redirects(redirects)?;
                return Ok(Command::Simple(Simple {
                    text: text.into(),
                    words,
                    redirects,
                    ..Simple::default()
                }));
            }
            NodeKind::ArithmeticCommand { raw_content, redirects, .. } => {
                let redirects = self.redirects(redirects)?;
                return Ok(Command::Simple(Simple { redirects, ..self.arithmetic(&raw_content)? }));
            }
            NodeKind::Subshell { body, redirects } => {
                (Compound::Subshell(self.command(*body)?), redirects)
            }
            NodeKind::BraceGroup { body, redirects } => {
                (Compound::Group(self.command(*body)?), redirects)
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let (condition, then) = (self.command(*condition)?, self.command(*then_body)?);
                let otherwise = self.optional(else_body.map(|body| *body))?;
                (Compound::If { condition, then, otherwise }, redirects)
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                let (condition, body) = (self.command(*condition)?, self.command(*body)?);
                (Compound::While { condition, body }, redirects)
            }
            NodeKind::ForArith { init, cond, incr, body, redirects } => {
                if text.contains("<<") {
                    return Err("a here-document in a counting loop is not supported".into());
                }
                let condition =
                    Command::Simple(self.arithmetic(&format!("{init}, {cond}, {incr}"))?);
                (Compound::While { condition, body: self.command(*body)? }, redirects)
            }
            NodeKind::For { var, words, body, redirects } => {
                let items = words.map(|words| self.words(words)).transpose()?;
                (Compound::For { name: var, items, body: self.command(*body)? }, redirects)
            }
            NodeKind::Case { word, patterns, redirects } => {
                let (mut words, mut branches) = (vec![self.word(*word)?], Vec::new());
                for branch in patterns {
                    words.extend(self.words(branch.patterns)?);
                    branches.push(self.optional(branch.body)?);
                }
                (Compound::Case { words, branches }, redirects)
            }
            _ => return Err("`select` and `coproc` are not supported".into()),
        };
        Ok(Command::Compound {
            text: text.into(),
            body: body.into(),
            redirects: self.redirects(redirects)?,
        })
    }

    fn optional(&mut self, node: Option<Node>) -> Result<Command, Error> {
        node.map_or(Ok(Command::List(Vec::new())), |node| self.command(node))
    }

    /// `rable` nests a list to the left, one level an item, so this unwinds it without recursion.
    fn list(&mut self, mut items: Vec<ListItem>) -> Result<Command, Error> {
        let mut spine = Vec::new();
        let first = loop {
            let mut pair = items.into_iter();
            let (Some(left), right, None) = (pair.next(), pair.next(), pair.next()) else {
                return Err("a list has an unexpected shape".into());
            };
            spine.push((left.operator, right));
            match left.command.kind {
                NodeKind::List { items: inner } => items = inner,
                _ => break left.command,
            }
        };
        let (mut list, mut foreground) = (vec![(Link::Then, self.command(first)?)], 0);
        for (operator, right) in spine.into_iter().rev() {
            let link = match operator {
                Some(ListOperator::And) => Link::And,
                Some(ListOperator::Or) => Link::Or,
                Some(ListOperator::Background) => {
                    let job = Command::List(list.split_off(foreground));
                    list.push((Link::Then, Command::Background(job.into())));
                    Link::Then
                }
                Some(ListOperator::Semi) | None => Link::Then,
            };
            if link == Link::Then {
                foreground = list.len();
            }
            if let Some(right) = right {
                list.push((link, self.command(right.command)?));
            }
        }
        Ok(Command::List(list))
    }

    fn simple(
        &mut self,
        whole: &str,
        assignments: Vec<Node>,
        words: Vec<Node>,
        redirects: Vec<Node>,
    ) -> Result<Simple, Error> {
        let mut simple = Simple { redirects: self.redirects(redirects)?, ..Simple::default() };
        for node in assignments {
            let assignment = self.assignment(&raw(node)?)?;
            simple.assignments.push(assignment.ok_or("an assignment has an unexpected shape")?);
        }
        let (mut previous, mut declarer): (Option<Span>, bool) = (None, false);
        for node in words {
            let (span, raw) = (node.span.clone(), raw(node)?);
            if let Some(previous) = &previous {
                let gap = self.text(previous.end, span.start);
                let blank = !gap.is_empty() && gap.chars().all(|c| c.is_whitespace() || c == '\\');
                simple.text += if blank { gap } else { " " };
            }
            // `rable` misses an assignment whose subscript has quotes.
            if previous.is_none() && raw.contains('[') {
                self.assignment(&raw)?;
            }
            simple.text += &raw;
            declarer |= previous.is_none() && DECLARERS.contains(&raw.as_str());
            previous = Some(span);
            match if declarer { self.assignment(&raw)? } else { None } {
                Some(declaration) => simple.declarations.push(declaration),
                None => simple.words.push(self.scanner(&raw).word()?),
            }
        }
        if previous.is_none() {
            simple.text = whole.into();
        }
        Ok(simple)
    }

    fn assignment(&self, raw: &str) -> Result<Option<Assignment>, Error> {
        let (name, rest) = raw.split_at(raw.find(['=', '+', '[']).unwrap_or(0));
        let Some((target, value)) = rest.split_once('=').filter(|_| is_name(name)) else {
            return Ok(None);
        };
        let elements = value.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let mut values = match elements {
            Some(elements) => self.scanner(elements).words()?,
            None => vec![self.scanner(value).word()?],
        };
        if !target.is_empty() {
            values.push(word::subscript(self.scanner(target).word()?)?);
        }
        Ok(Some(Assignment {
            name: name.into(),
            partial: !target.is_empty(),
            array: elements.is_some(),
            values,
        }))
    }

    fn arithmetic(&self, expression: &str) -> Result<Simple, Error> {
        let words =
            vec![word::literal("(("), vec![Part::Arithmetic(self.scanner(expression).document()?)]];
        Ok(Simple { text: format!("(({expression}))"), words, ..Simple::default() })
    }

    fn terms(&self, node: Node, words: &mut Vec<Word>) -> Result<(), Error> {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind {
                NodeKind::UnaryTest { op, operand } => {
                    words.push(word::literal(&op));
                    pending.push(*operand);
                }
                NodeKind::BinaryTest { left, right, .. }
                | NodeKind::CondAnd { left, right }
                | NodeKind::CondOr { left, right } => pending.extend([*right, *left]),
                NodeKind::CondNot { operand: inner } | NodeKind::CondParen { inner } => {
                    pending.push(*inner)
                }
                _ => words.push(self.word(node)?),
            }
        }
        Ok(())
    }

    fn redirects(&mut self, nodes: Vec<Node>) -> Result<Vec<Redirect>, Error> {
        nodes.into_iter().map(|node| self.redirect(node)).collect()
    }

    fn redirect(&mut self, node: Node) -> Result<Redirect, Error> {
        let (kind, fd, target, input) = match node.kind {
            NodeKind::HereDoc { delimiter, content, quoted, fd, .. } => {
                self.check_delimiter(&delimiter)?;
                let content = if quoted {
                    word::literal(&content)
                } else {
                    self.scanner(&content).document()?
                };
                (RedirectKind::Here, fd, content, true)
            }
            NodeKind::Redirect { op, target, fd, .. } => {
                let kind = match op.as_str() {
                    "<" => RedirectKind::Read,
                    "<<<" => RedirectKind::Here,
                    ">>" | "&>>" | "<>" => RedirectKind::Append,
                    ">&" | "<&" | ">&-" => RedirectKind::Duplicate,
                    _ => RedirectKind::Truncate,
                };
                let target = self.word(*target)?;
                if target.is_empty() {
                    return Err(format!("`{op}` has no target"));
                }
                (kind, fd, target, op.starts_with('<'))
            }
            _ => return Err("a redirect has an unexpected shape".into()),
        };
        Ok(Redirect { kind, fd: if fd < 0 { i32::from(!input) } else { fd }, target })
    }

    /// `rable` ends a here-document at its delimiter followed by blanks, and keeps the `$` of
    /// `$'EOF'`. Bash does neither, so each could hide commands as text.
    fn check_delimiter(&mut self, delimiter: &str) -> Result<(), Error> {
        let padded = self.padded.get_or_insert_with(|| {
            let lines = self.source.split('\n').filter(|line| line.ends_with(char::is_whitespace));
            let mut lines: Vec<_> = lines.map(str::trim).collect();
            lines.sort_unstable();
            lines
        });
        let is_odd = delimiter.contains(['$', '\\', '`']) || is_operator(delimiter);
        if is_odd || padded.binary_search(&delimiter).is_ok() {
            return Err(format!("it is unclear where the here-document {delimiter} ends"));
        }
        Ok(())
    }

    fn scanner<'t>(&self, text: &'t str) -> Scanner<'t> {
        Scanner::new(text, self.depth)
    }

    fn word(&self, node: Node) -> Result<Word, Error> {
        self.scanner(&raw(node)?).word()
    }

    fn words(&self, nodes: Vec<Node>) -> Result<Vec<Word>, Error> {
        nodes.into_iter().map(|node| self.word(node)).collect()
    }
}

fn raw(node: Node) -> Result<String, Error> {
    match node.kind {
        // `rable` takes any token where a word must come, even the end of a line.
        NodeKind::Word { value, .. } if is_operator(&value) => Err("a word is missing".into()),
        NodeKind::Word { value, .. } | NodeKind::CondTerm { value, .. } => Ok(value),
        _ => Err("a word has an unexpected shape".into()),
    }
}

fn is_operator(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|c| b"\n;&|<>()".contains(&c))
}
