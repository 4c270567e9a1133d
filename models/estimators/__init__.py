"""The linear models, the trees and their blend with a graph network."""
