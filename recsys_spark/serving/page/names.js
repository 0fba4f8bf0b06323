// How an item's title is shown.

import { model } from "./model.js";

/** "Matrix, The (1999)" reads "The Matrix". The year is shown beside it. */
export const name = ({ title }) =>
  model.films ? title.replace(/ \(\d{4}\)\s*$/, "").replace(/^(.+?), (The|An?)(?=$| \()/, "$2 $1") : title;
