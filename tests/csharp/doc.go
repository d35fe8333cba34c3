// Package csharp tests the C# SDK against Go rules. .ci/csharp builds the client and runs these tests, which are skipped otherwise.
package csharp
