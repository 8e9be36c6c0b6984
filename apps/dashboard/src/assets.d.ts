/** The build bundles and minifies a file that is imported with `?text`, and gives the result as a text. */
declare module '*?text' {
  const text: string;
  export default text;
}
