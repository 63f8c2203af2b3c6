# Notes what each modulefile asks for, tests, loads and unloads in Environment Modules, for record.py.
# Under Lmod, trace_loads.lua does that, and this file notes only what Lmod's Tcl translator handles itself.

variable is_lmod [expr {[file tail $program] in {tcl2lua.tcl RC2lua.tcl}}]
variable modes {}  ;# The mode, such as load, of each modulefile that is being evaluated.
variable found  ;# For each name that was looked up: `exists`, or else the name that is missing.
variable last_missing {}
variable modulepath {}
catch {set modulepath $::env(MODULEPATH)}

proc is_loading {} {
    expr {[lindex $::modproof::modes end] in {load {}}}
}

proc note_for_a_load {args} {
    if {[is_loading]} { note {*}$args }
}

proc note_modulepath {} {
    if {[info exists ::env(MODULEPATH)] && $::env(MODULEPATH) ne $::modproof::modulepath} {
        note modulepath [set ::modproof::modulepath $::env(MODULEPATH)]
    }
}

# Returns the module names among a command's words, each with its version and variants.
proc names_in {words} {
    set names {}
    set is_a_value 0
    foreach word $words {
        if {!$is_a_value && ![string match --* $word]} { lappend names $word }
        set is_a_value [expr {$word eq "--tag"}]
    }
    foreach parser {parseModuleSpecification parseModuleVersionSpecifier} {
        if {![catch {::$parser 0 {*}$names} parsed]} { return $parsed }
    }
    return $names
}

proc loaded_version {name} {
    if {[catch {::getLoadedMatchingName $name returnfirst} version]} return
    return $version
}

proc on_is_loaded {command status answer args} {
    if {$status} return
    if {$::modproof::is_lmod} {
        return [note tested [lindex $command 1] [expr {$answer ? [lindex $command 1] : ""}]]
    }
    foreach name [names_in [lrange $command 1 end]] { note_for_a_load tested $name [loaded_version $name] }
}

proc on_module_info {command args} {
    lassign $command _ topic name
    if {$topic in {shell shelltype}} { note_for_a_load shell asked }
    if {$topic eq "username"} { note personal }
    if {$topic eq "loaded"} { note_for_a_load tested $name [loaded_version $name] }
}

# These note the errors that the author raises on purpose, to distinguish them from mistakes in the file.
proc on_error {command args} { note_for_a_load refuses [lindex $command 1] }

proc on_return {command args} {
    if {"error" in $command} { note_for_a_load refuses [lindex $command end] }
}

proc on_report_error {command args} {
    # Lmod's translator reports a mistake in this way too, but only once the file has ended.
    if {[interp eval [lindex [interp slaves] end] {info script}] ne {}} { on_error $command }
}

proc watch_refusals {interpreter} {
    foreach name {error return} { follow $interpreter $name enter on_$name }
}

if {$is_lmod} { set of_commands(reportError) {enter on_report_error} }
set of_commands(is-loaded) {leave on_is_loaded}
set of_commands(module-info) {enter on_module_info}
if {$is_lmod} return

proc on_modulefile {command args} {
    variable modes
    note_modulepath
    if {[llength $args] > 1} {
        set has_failed [expr {[lindex $args 0] || [lindex $args 1] ne "0"}]
        note_for_a_load leave [expr {$has_failed ? "failed" : "loaded"}]
        set modes [lrange $modes 0 end-1]
        return
    }
    lassign $command _ path name
    lappend modes [::module-info mode]
    note reads $path
    note_for_a_load enter $name $path
    if {[lindex $modes end] eq "unload"} {
        note unload $name [expr {[lindex $modes end-1] eq "load" ? "deliberately" : ""}]
    }
}

proc on_lookup {command status result args} {
    variable last_missing
    set name [lindex $command 1]
    note name $name
    if {!$status && [lindex $result 0] ne {}} {
        set ::modproof::found($name) exists
        # An alias, a range or the start of a version may later resolve to any version of the package.
        if {[lindex $result 1] ne $name} { note name [file dirname [lindex $result 1]] }
        set last_missing {}
    } else {
        # The target of an alias is looked up within the lookup of the alias.
        if {$last_missing eq {} || [info level] >= [lindex $last_missing 1]} {
            set last_missing [list $name [info level]]
        }
        set ::modproof::found($name) [lindex $last_missing 0]
    }
}

# Returns the five words that describe one name of a request. They are the fields of Option in requests.py.
proc describe {name} {
    set version [loaded_version $name]
    if {![info exists ::modproof::found($name)]} { return [list $name {} {} $version {}] }
    if {$version ne {} || $::modproof::found($name) eq "exists"} { return [list $name {} {} $version exists] }
    return [list $::modproof::found($name) {} {} {} missing]
}

proc note_request {kind any_of names} {
    if {![is_loading] || ![llength $::modproof::modes]} return
    set all {}
    foreach name [names_in $names] {
        if {$any_of} { lappend all {*}[describe $name] } else { note asks $kind {*}[describe $name] }
    }
    if {[llength $all]} { note asks $kind {*}$all }
}

proc on_request {kind any_of command args} {
    note_request [expr {"--optional" in $command ? "try" : $kind}] $any_of [lrange $command 1 end]
}

proc on_module {command args} {
    set words [lassign [lsearch -all -inline -not $command --*] _ action]
    switch -- $action {
        load - add { note_request load 0 [lrange $command [lsearch $command $action]+1 end] }
        try-load - try-add { note_request try 0 $words }
        load-any - add-any { note_request load 1 $words }
        switch - swap { note_request load 0 [lrange $words end end] }
    }
}

proc on_conflict {command status text args} {
    if {$status == 1} { note_for_a_load error conflict "it conflicts with [join [lrange $command 1 end] { or }]" }
}

proc on_conflict_of_another {command status result args} {
    if {!$status && [lindex $result 0] && [caller] eq "cmdModuleLoad"} {
        note error conflict "[lindex $command 1] conflicts with [join [lindex $result 1] { and }]"
    }
}

proc on_variant {command status text args} {
    if {$status != 1} return
    set words [lsearch -all -inline -not [lrange $command 1 end] --*]
    if {"--boolean" in $command} { lappend words 0 1 }
    note_for_a_load error variant $text [join $words]
}

proc on_forbidden {command status text args} { note error forbidden $text [lindex $command 1] }

proc on_script_error {command args} { note error error [lindex $command 1] }

proc on_reported_error {command args} { note error stopped [lindex $command 1] }

proc on_puts {command args} {
    set words [lsearch -all -inline -not -exact [lrange $command 1 end] -nonewline]
    set channel [expr {[llength $words] > 1 ? [lindex $words 0] : "stdout"}]
    if {$channel in {stdout prestdout}} { note prints [lindex $words end] }
    if {$channel eq "stderr"} { note_for_a_load says [lindex $words end] }
}

proc depends_on_the_shell {args} { note_for_a_load shell written }

# Notes the variables, aliases and functions of the module that was asked for, and not of its dependencies.
proc on_setting {kind command args} {
    if {$kind eq "defines"} depends_on_the_shell
    if {[llength $::modproof::modes] != 1} return
    set words [lrange $command 1 end]
    while {[string match -* [lindex $words 0]]} {
        set words [lrange $words [expr {[lindex $words 0] in {-d --delim} ? 2 : 1}] end]
    }
    note_for_a_load $kind [lindex $words 0] [join [lrange $words 1 end] :]
}

proc on_source_sh {command args} {
    depends_on_the_shell
    note_file includes [lindex [lsearch -all -inline $command /*] 0]
}

proc on_chdir {command args} { note_file tests [lindex $command 1] }

array set of_procedures {
    execute-modulefile {{enter leave} on_modulefile}
    getPathToModule {leave on_lookup}
    module {leave on_module}
    doesModuleConflict {leave on_conflict_of_another}
    getForbiddenMsg {leave on_forbidden}
    reportInternalBug {enter on_script_error}
    __reportError {enter on_reported_error}
}
array set of_commands {
    prereq {leave on_request prereq 1}
    prereq-any {leave on_request prereq 1}
    depends-on-any {leave on_request load 1}
    prereq-all {leave on_request prereq 0}
    depends-on {leave on_request load 0}
    always-load {leave on_request load 0}
    conflict {leave on_conflict}
    family {leave on_conflict}
    variant {leave on_variant}
    puts {enter on_puts}
    chdir {enter on_chdir}
    setenv {enter on_setting sets}
    pushenv {enter on_setting sets}
    prepend-path {enter on_setting extends}
    append-path {enter on_setting extends}
    set-alias {enter on_setting defines}
    set-function {enter on_setting defines}
    source-sh {enter on_source_sh}
}
note start
