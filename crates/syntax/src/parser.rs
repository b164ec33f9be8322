//! A cursor over tokens, from which each format builds its grammar.

use crate::{Diagnostic, Dialect, Name, Result, Span, Text, Token, TokenKind, lexer};

/// How deep brackets, blocks and prefix operators may nest.
const MAX_NESTING: u32 = 200;

pub struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    nesting: u32,
    pub(crate) dialect: Dialect,
    /// Whether `[]`, `<>`, `U`, `->` and `<->` are operators.
    pub(crate) temporal: bool,
    /// Where the operand of the latest `[]` or `<>` ended.
    pub(crate) temporal_end: Option<usize>,
    /// For formats without `;`. When set, an operator or bracket that starts a line does not continue an expression,
    /// except inside brackets.
    pub line_ends_expression: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a Text<'_>, dialect: Dialect) -> Parser<'a> {
        let tokens = lexer::tokens(text, dialect);
        Parser {
            tokens,
            position: 0,
            nesting: 0,
            dialect,
            temporal: false,
            temporal_end: None,
            line_ends_expression: false,
        }
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    /// The token `distance` after the current one, or the end.
    pub fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    /// Takes the current token. The end is never passed.
    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != TokenKind::End);
        token
    }

    /// The span of the current token.
    pub fn span(&self) -> Span {
        self.peek().span
    }

    /// From `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position.saturating_sub(1)].span)
    }

    /// A place to come back to with [`Parser::rewind`].
    pub fn mark(&self) -> usize {
        self.position
    }

    pub fn rewind(&mut self, mark: usize) {
        self.position = mark;
    }

    /// The tokens taken since `mark` on one line, without comments.
    pub fn quote(&self, mark: usize) -> String {
        let tokens = &self.tokens[mark..self.position];
        let mut text = String::new();
        for (index, token) in tokens.iter().enumerate() {
            if index > 0 && tokens[index - 1].span.end != token.span.start {
                text.push(' ');
            }
            text += token.text;
        }
        text
    }

    pub fn at_end(&self) -> bool {
        self.peek().kind == TokenKind::End
    }

    /// Whether the current token is this word or symbol.
    pub fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    /// Whether the next tokens are these words and symbols.
    pub fn at_all(&self, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(distance, text)| self.ahead(distance).text == *text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_all(&[text])
    }

    pub fn eat_all(&mut self, texts: &[&str]) -> bool {
        let found = self.at_all(texts);
        self.position += if found { texts.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<Span> {
        if self.at(text) { Ok(self.advance().span) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end")) }
    }

    /// The error "expected `what`, found" the current token.
    pub fn expected(&self, what: &str) -> Diagnostic {
        let token = self.peek();
        let message = match token.kind {
            TokenKind::Invalid(problem) => problem.to_string(),
            TokenKind::End => format!("expected {what}, found the end"),
            _ => format!("expected {what}, found `{}`", token.text),
        };
        Diagnostic::error(token.span, message)
    }

    pub fn name(&mut self) -> Result<Name> {
        if self.peek().kind != TokenKind::Word {
            return Err(self.expected("a name"));
        }
        let token = self.advance();
        Ok(Name { text: token.text.to_string(), span: token.span })
    }

    /// An integer literal, perhaps negative.
    pub fn integer(&mut self) -> Result<i64> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let TokenKind::Integer(value) = self.peek().kind else { return Err(self.expected("a whole number")) };
        self.advance();
        Ok(sign * value)
    }

    /// A string literal, without its quotes. Only `\"` and `\\` are escapes.
    pub fn string(&mut self) -> Result<String> {
        if self.peek().kind != TokenKind::String {
            return Err(self.expected("a string"));
        }
        let text = self.advance().text;
        Ok(text[1..text.len() - 1].replace("\\\"", "\"").replace("\\\\", "\\"))
    }

    /// One item or more, with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `open`, any number of items with commas between them, and `close`.
    pub fn list<T>(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.between(open, close, |parser| if parser.at(close) { Ok(Vec::new()) } else { parser.separated(item) })
    }

    /// `open`, what `inside` reads, and `close`. Line breaks mean nothing in between.
    pub fn between<T>(&mut self, open: &str, close: &str, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        let outside = std::mem::take(&mut self.line_ends_expression);
        let value = inside(self).and_then(|value| self.expect(close).map(|_| value));
        self.line_ends_expression = outside;
        value
    }

    /// Runs a rule on the rest of the current line, and moves on to the next.
    pub fn within_line<T>(&mut self, rule: impl FnOnce(&mut Self) -> T) -> T {
        let length =
            self.tokens[self.position..].iter().skip(1).position(|token| token.starts_line).map_or(0, |at| at + 1);
        self.within(length, rule)
    }

    /// Runs a rule as if the text ended after `length` tokens, and moves on to what follows them.
    pub fn within<T>(&mut self, length: usize, rule: impl FnOnce(&mut Self) -> T) -> T {
        let end = (self.position + length).min(self.tokens.len() - 1);
        let last = self.tokens[end.saturating_sub(1)].span;
        let stop = Token { kind: TokenKind::End, text: "", span: Span { start: last.end, ..last }, starts_line: true };
        let hidden = std::mem::replace(&mut self.tokens[end], stop);
        let value = rule(self);
        (self.tokens[end], self.position) = (hidden, end);
        value
    }

    /// Runs a rule that must use up the text.
    pub fn whole<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = rule(self)?;
        self.expect_end().map(|()| value)
    }

    /// Runs a rule one level deeper. Every recursive rule goes through here, so no input can overflow the stack.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(Diagnostic::error(self.span(), format!("this is nested more than {MAX_NESTING} levels deep")));
        }
        self.nesting += 1;
        let value = rule(self);
        self.nesting -= 1;
        value
    }

    /// After an error in the item that began at `mark`, skips past its `;` or its closing `}`.
    pub fn recover(&mut self, mark: usize) {
        let failed_at = std::mem::replace(&mut self.position, mark);
        let mut depth = 0;
        while !self.at_end() {
            let text = self.advance().text;
            depth += i32::from(text == "{") - i32::from(text == "}");
            if depth <= 0 && matches!(text, ";" | "}") && self.position > failed_at {
                self.eat(";");
                return;
            }
        }
    }

    /// After an error in the item that began at `mark`, skips to the start of a line, and at least one token.
    pub fn recover_at_line(&mut self, mark: usize) {
        while !self.at_end() && (self.position <= mark || !self.peek().starts_line) {
            self.advance();
        }
    }
}
