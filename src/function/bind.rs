//! Gives each call of an expression its kernel, and collects the reasons why some have none.

use std::collections::HashMap;
use std::ops::RangeBounds;

use jiff::tz::TimeZone;

use super::expression::{Expression, Function, Literal, check_depth};
use super::host::HostFunctions;
use super::kernel::{Kernel, Value, other_count, refuse};
use super::node::Node;
use super::sql_type::SqlType;
use super::version::{self, Version};
use super::{catalog, conform, literal, shortened};
use crate::error::{Error, Result};

/// The settings, as functions need them.
pub(super) struct Context {
    pub zone: TimeZone,
    pub legacy_cast: bool,
}

/// A column that an expression reads, or a field inside one. The rest of a ROW is not looked at.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    pub input: usize,
    /// The index of a field at each level.
    pub path: Vec<usize>,
    pub sql_type: SqlType,
}

pub(super) struct Binder<'a> {
    pub context: &'a Context,
    pub host: &'a HostFunctions,
    /// The index of each among the scope's columns.
    pub leaves: HashMap<Leaf, usize>,
    pub refusals: Vec<String>,
}

impl Binder<'_> {
    /// Gives nothing once it has noted why.
    pub fn bind(&mut self, expression: &Expression, depth: usize) -> Option<Node> {
        let bound = match (check_depth(depth), expression) {
            (Err(error), _) => Err(error),
            (_, Expression::Call { function, operands, .. }) => {
                let mut nodes = Vec::new();
                for operand in operands {
                    nodes.push(self.bind(operand, depth + 1));
                }
                self.call(expression, function, operands, nodes)?
            }
            (_, Expression::Field { row, name, sql_type }) if path(expression).is_none() => {
                field(self.bind(row, depth + 1)?, name, sql_type)
            }
            _ => self.leaf(expression),
        };
        bound.map_err(|error| self.note(expression, &error)).ok()
    }

    fn leaf(&mut self, expression: &Expression) -> Result<Node> {
        let sql_type = expression.sql_type();
        if let Expression::Literal { value, .. } = expression {
            return Node::constant(literal::to_array(value, sql_type)?, sql_type);
        }
        let (input, path) = path(expression).ok_or_else(|| refuse("it is not a column"))?;
        let (leaf, next) = (Leaf { input, path, sql_type: sql_type.clone() }, self.leaves.len());
        Node::column(*self.leaves.entry(leaf).or_insert(next), sql_type)
    }

    /// Gives nothing if only an operand is at fault.
    fn call(
        &self,
        whole: &Expression,
        function: &Function,
        expressions: &[Expression],
        operands: Vec<Option<Node>>,
    ) -> Option<Result<Node>> {
        let (name, result) = (function.name(), whole.sql_type());
        let unknown = |whose| Some(Err(refuse(format!("{whose} {}", shortened(name)))));
        let operands = operands.into_iter().collect::<Option<Vec<_>>>();
        if whole.as_call().is_none() {
            let Some(host) = self.host.find(function) else {
                return unknown("the host has registered no function");
            };
            let operands = operands?;
            return Some(super::host::bind(host).and_then(|it| Node::call(it, operands, result)));
        }
        let (name, version) = match version::read(name) {
            Ok(known) => known,
            Err(error) => return Some(Err(error)),
        };
        let Some(bind) =
            catalog::find(name, expressions.iter().chain([whole]).map(|it| it.sql_type()))
        else {
            return unknown("there is no support for the function");
        };
        let expressions = expressions.iter().map(Some).collect();
        let call =
            Call { name, version, operands: operands?, expressions, result, context: self.context };
        Some(call.finish(bind).map(|node| if whole.varies() { node } else { node.folded() }))
    }

    fn note(&mut self, expression: &Expression, error: &Error) {
        let mut reason = format!("{}: {error}", shortened(&expression.to_string()));
        if let Expression::Call { operands, sql_type, .. } = expression {
            let types: Vec<_> = operands.iter().map(|it| it.sql_type().kind.to_string()).collect();
            let types = shortened(&format!("({}) to {}", types.join(", "), sql_type.kind));
            reason = format!("{reason}; the call is from {types}");
        }
        self.refusals.push(reason);
    }
}

/// The input and the fields, if that is all that the expression is.
fn path(mut expression: &Expression) -> Option<(usize, Vec<usize>)> {
    let mut path = Vec::new();
    while let Expression::Field { row, name, .. } = expression {
        path.push(row.sql_type().fields().iter().position(|(known, _)| known == name)?);
        expression = row;
    }
    path.reverse();
    Some((expression.as_input()?, path))
}

fn field(row: Node, name: &str, result: &SqlType) -> Result<Node> {
    let index = row.sql_type.fields().iter().position(|(known, _)| known == name);
    let index = index.ok_or_else(|| refuse("there is no such field"))?;
    let kernel = super::kernel::kernel(move |it| conform::field(&it.column(0)?, &[index]))?;
    Ok(Node::call(kernel.total(), vec![row], result)?.folded())
}

/// A call whose function is being bound.
pub(super) struct Call<'a> {
    name: &'a str,
    version: Version,
    operands: Vec<Node>,
    /// A call that the library has added has none.
    expressions: Vec<Option<&'a Expression>>,
    result: &'a SqlType,
    context: &'a Context,
}

impl<'a> Call<'a> {
    fn finish(mut self, bind: fn(&mut Call) -> Result<Kernel>) -> Result<Node> {
        let kernel = bind(&mut self)?;
        Node::call(kernel, self.operands, self.result)
    }

    pub fn name(&self) -> &'a str {
        self.name
    }

    pub fn len(&self) -> usize {
        self.operands.len()
    }

    /// Refuses any other number of operands.
    pub fn arity(&self, counts: impl RangeBounds<usize>) -> Result<()> {
        match counts.contains(&self.len()) {
            true => Ok(()),
            false => Err(other_count()),
        }
    }

    /// The type of an operand. One that is absent has a type that no function takes.
    pub fn operand(&self, index: usize) -> &SqlType {
        static ABSENT: SqlType = SqlType {
            kind: super::TypeKind::Other(String::new()),
            nullable: true,
            time_attribute: None,
        };
        self.operands.get(index).map_or(&ABSENT, |it| &it.sql_type)
    }

    pub fn types(&self) -> impl Iterator<Item = &SqlType> {
        self.operands.iter().map(|it| &it.sql_type)
    }

    pub fn result(&self) -> &'a SqlType {
        self.result
    }

    /// An operand as the plan has it, before folding and casts.
    pub fn expression(&self, index: usize) -> Option<&'a Expression> {
        *self.expressions.get(index)?
    }

    pub fn zone(&self) -> &'a TimeZone {
        &self.context.zone
    }

    pub fn legacy_cast(&self) -> bool {
        self.context.legacy_cast
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether an operand is the same for all rows. It may be null.
    pub fn is_constant(&self, index: usize) -> bool {
        self.operands.get(index).is_some_and(|it| it.as_constant().is_some())
    }

    /// The value of an operand that is constant, not null and of a type that `T` reads.
    pub fn constant<'s, T: Value<'s>>(&'s self, index: usize) -> Option<T> {
        let array = self.operands.get(index)?.as_constant().filter(|it| it.is_valid(0))?;
        T::read(&T::values(array.as_ref())?, 0).ok()
    }

    /// The name of a unit or a flag.
    pub fn symbol(&self, index: usize) -> Option<&'a str> {
        match self.expression(index)? {
            Expression::Literal { value: Literal::Symbol { name, .. }, .. } => Some(name),
            _ => None,
        }
    }

    /// Drops an operand, so that it is not evaluated. Those after it move up.
    pub fn remove(&mut self, index: usize) {
        if index < self.len() {
            self.operands.remove(index);
            self.expressions.remove(index);
        }
    }

    /// Puts Flink's `CAST` around an operand.
    pub fn cast(&mut self, index: usize, to: &SqlType) -> Result<()> {
        self.wrap(index, "CAST", to)
    }

    /// Casts an operand only if its Arrow type is another, so that text is never cut or padded.
    pub fn unify_operand(&mut self, index: usize, to: &SqlType) -> Result<()> {
        match self.operand(index).view_type()? == to.view_type()? {
            true => Ok(()),
            false => self.cast(index, to),
        }
    }

    /// The same for all operands.
    pub fn unify(&mut self, to: &SqlType) -> Result<()> {
        (0..self.len()).try_for_each(|index| self.unify_operand(index, to))
    }

    /// Runs the same function for a result of the type `wider`, and casts that.
    pub fn compute_as(&mut self, wider: &SqlType) -> Result<Kernel> {
        let operands = std::mem::take(&mut self.operands);
        (self.operands, self.expressions) =
            (vec![self.node(self.name, operands, wider)?], vec![None]);
        self.cast(0, self.result).map(|()| Kernel::identity())
    }

    /// Puts a call of a built-in function around an operand.
    pub fn wrap(&mut self, index: usize, name: &str, result: &SqlType) -> Result<()> {
        self.arity(index + 1..)?;
        // The operands are not shifted, since a call may have very many.
        let operand = self.operands.swap_remove(index);
        self.operands.push(self.node(name, vec![operand], result)?);
        let last = self.len() - 1;
        self.operands.swap(index, last);
        Ok(())
    }

    /// Binds a deterministic built-in function with the same settings.
    pub fn node(&self, name: &str, operands: Vec<Node>, result: &SqlType) -> Result<Node> {
        let bind = catalog::find(name, operands.iter().map(|it| &it.sql_type).chain([result]));
        let bind = bind.ok_or_else(|| Error::internal(format!("there is no function {name}")))?;
        let expressions = vec![None; operands.len()];
        let call = Call { name, operands, expressions, result, ..*self };
        Ok(call.finish(bind)?.folded())
    }
}
