"""The module system, its trees and its loads."""
