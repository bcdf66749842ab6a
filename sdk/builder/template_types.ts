// The type of what a template renders to, given the types of the roots that it may read.

export type Rendered<Template, Roots> = Template extends `\${${infer Path}}`
  ? Path extends `${string}}${string}` ? string : AtPath<Roots, Path>
  : Template extends object ? { -readonly [Key in keyof Template]: Rendered<Template[Key], Roots> }
  : Template extends `${string}\${${string}` ? string
  : Template;

/** What cannot be followed is `unknown`. */
export type AtPath<Value, Path> = Path extends `${infer Before}[${infer Index}]${infer After}`
  ? AtPath<Value, `${Before}.${Index}${After}`>
  : Path extends `${infer Name}.${infer Rest}` ? AtPath<Member<Value, Name>, Rest>
  : Member<Value, Path>;

/** Whatever is missing reads as null. */
type Member<Value, Name> = Value extends null | undefined ? null
  : Value extends readonly (infer Item)[] ? Name extends `${number}` ? Item : null
  : Name extends keyof Value ? NullIfMissing<Value[Name]>
  : unknown;

type NullIfMissing<Value> = Value extends undefined ? null : Value;

export type ItemOf<List> = NonNullable<List> extends readonly (infer Item)[] ? Item : unknown;
