-- Writes the notes that notes.py reads, and distinguishes the site's code from Lmod's own.
local here = ...
local file = assert(io.open(os.getenv("MODPROOF_NOTES"), "a"))
local write, getinfo = file.write, debug.getinfo
local notes = {here = here, plain_open = io.open, hooks_running = 0}
local ESCAPES = {["\\"] = "\\\\", ["\t"] = "\\t", ["\n"] = "\\n"}
local written = {}

local function line_of(...)
   local words = {...}
   for i = 1, select("#", ...) do
      if type(words[i]) ~= "string" then words[i] = tostring(words[i] or "") end
   end
   -- A load has hundreds of notes, and hardly any needs an escape.
   local whole = table.concat(words)
   if whole:find("\\", 1, true) or whole:find("\t", 1, true) or whole:find("\n", 1, true) then
      for i, word in ipairs(words) do words[i] = word:gsub("[\\\t\n]", ESCAPES) end
   end
   return table.concat(words, "\t") .. "\n"
end

function notes.add(...)
   write(file, line_of(...))
end

function notes.once(kind, subject)
   local key = kind .. tostring(subject)
   if not written[key] then
      written[key] = true
      notes.add(kind, subject)
   end
end

-- Call this before anything that may hang, fork or write notes of its own.
function notes.flush()
   file:flush()
end

-- Returns whether a file belongs to Lmod or to these scripts. SitePackage.lua never does, although some sites
-- keep it among Lmod's files.
function notes.is_lmods(path)
   local is_inside = path:sub(1, #notes.lmod_folder) == notes.lmod_folder or path:sub(1, #here) == here
   return is_inside and not path:find("/SitePackage%.lua$")
end

local foreign_sources = {}
local function is_foreign(frame)
   if frame.what == "C" or frame.what == "tail" then return false end
   local source = frame.source
   if source:byte() ~= 64 then return true end  -- A source without an @ is a modulefile's text, not a path.
   if foreign_sources[source] == nil then
      foreign_sources[source] = not notes.is_lmods(source:sub(2)) and not source:find("/posix[/.]")
   end
   return foreign_sources[source]
end

-- Returns whether the site's code or a modulefile is among the next `depth` callers.
function notes.is_called_by_foreign_code(depth)
   for level = 3, 2 + depth do
      local frame = getinfo(level, "S")
      if not frame then break end
      if is_foreign(frame) then return true end
   end
   return false
end

-- Wraps a library's function, so that `on_call` gets the arguments of each call once Lmod has started.
function notes.before(library, name, on_call)
   local plain = library[name]
   if type(plain) ~= "function" then return end
   library[name] = function(...)
      if notes.lmod_folder then on_call(...) end
      return plain(...)
   end
end

-- Wraps a library's function, so that `enter` gets its arguments and `leave` gets its results.
function notes.around(library, name, enter, leave)
   local plain = library[name]
   local function left(...) leave(...); return ... end
   library[name] = function(...)
      enter(...)
      return left(plain(...))
   end
end

return notes
